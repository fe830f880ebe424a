"""recipe=review, which serves the site, and recipe=review_export, which writes the clean files."""

from contextlib import closing
from functools import partial

from harness import paths
from harness.errors import require
from harness.records import Config, Run
from harness.review.benchmark import ANSWERS, Benchmark, Question, load_benchmark
from harness.review.desk import Desk
from harness.review.display import Overview, evaluation_command, present_review
from harness.review.export import export
from harness.review.server import access_to, listen, serve
from harness.review.site import create_site
from harness.review.store import Store
from harness.review.tally import Rule, tally
from harness.review.translation import Translator
from harness.serial import digest, write_whole
from harness.settings import check_type, instantiate


def review(run: Run, host: str, port: int, url: str | None, language: str | None, prompts: dict[str, str]) -> None:
    benchmark = _described(run)
    questions = _offered(benchmark, run.config)
    translator = Translator(questions.values(), language, prompts) if language else None
    if not translator:
        require(not run.config["dry_run"], "Without recipe.language no model is called, so there is no dry run.")
        run.axes.clear()
    elif run.config["dry_run"]:
        translator.estimate(run)
        return
    with listen(host, port) as listener:
        access = access_to(listener, url, benchmark.place)
        with closing(_opened(benchmark)) as store:
            desk = Desk(store=store, questions=questions, translations=translator.translate(run) if translator else {})
            print(*run.notes, f"{len(questions):,} items; answers are kept in {paths.shown(store.path)}", sep="\n")
            serve(create_site(desk, partial(_load, run.config), access, run.config["seed"]), listener, access)
    present_review(run, Overview(tally(_load(run.config)), run.config["seed"]))


def review_export(run: Run, rule: Rule, unreviewed: bool, replace: bool) -> None:
    benchmark, seed = _described(run), run.config["seed"]
    if run.config["dry_run"]:
        present_review(run, Overview(tally(benchmark), seed), ["This was a dry run: no clean file was written."])
        return
    done = export(benchmark, rule, unreviewed, replace)
    run.metrics |= done.counts
    run.clean_folder = str(done.folder)
    present_review(run, Overview(done.tally, seed), done.notes, f"To evaluate them: {evaluation_command(done.folder)}")


def _load(config: Config) -> Benchmark:
    return load_benchmark(config["data"], config["year"], config["task"]["skip_broken"])


def _described(run: Run) -> Benchmark:
    require("subtasks" in run.config["task"], "Only NewTerm benchmarks can be reviewed. Leave out task=.")
    for name, annotation in (("data", str | None), ("seed", int), ("limit", int | None)):
        check_type(run.config[name], annotation, name)
    benchmark = _load(run.config)
    run.data, run.data_hashes = benchmark.dataset.description, benchmark.dataset.files
    run.notes += benchmark.dataset.notes
    run.metrics |= {name: count for name, count in benchmark.dataset.counts.items() if count}
    return benchmark


def _offered(benchmark: Benchmark, config: Config) -> dict[str, Question]:
    """The questions that task=, task.terms and limit leave."""
    require(config["limit"] is None or config["limit"] > 0, "limit must be at least 1.")
    tasks = [task for task in config["task"]["subtasks"] if task in benchmark.files]
    require(tasks, f"{paths.shown(benchmark.folder)} has no file for that task. Leave out task=.")
    settings = {"subtasks": tasks, "templates": [0], "unfiltered": True, "shuffle": False, "rotations": False}
    task = instantiate(config["task"] | settings, "task", {name: config[name] for name in ("data", "year", "seed")})
    terms = {item.cluster for item in task.load().items}
    questions = {entry.question.key: entry.question for entry in benchmark.entries if entry.item.cluster in terms}
    # Not an evaluation's subset: that is drawn by ids that hash the gold, so being in it would say something.
    keys = sorted(questions, key=lambda key: digest(config["seed"], key))
    by_task = ([key for key in keys if questions[key].task == name] for name in tasks)
    return {key: questions[key] for own in by_task for key in own[: config["limit"]]}


def _opened(benchmark: Benchmark) -> Store:
    benchmark.place.mkdir(parents=True, exist_ok=True)
    if benchmark.answers_file != (own := benchmark.place / ANSWERS):
        write_whole(own, benchmark.answers_file.read_bytes())
    return Store(own)
