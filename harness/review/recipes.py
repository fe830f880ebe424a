"""recipe=review, which serves the site, and recipe=review_export, which writes the clean files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial

from harness import paths
from harness.audit.rules import folded_term
from harness.data.replies import final_answer
from harness.errors import require
from harness.models.stored import StoredModel
from harness.parts import release_models
from harness.progress import each
from harness.records import Request, Run, Status
from harness.results.reviews import ANSWERS
from harness.review.assignments import Assignments, Translations
from harness.review.benchmark import Benchmark, load_benchmark
from harness.review.export import export
from harness.review.site import access_to, create_site, listen, serve
from harness.review.tally import Overview, Rule, present_review, tally
from harness.runs.context import Context
from harness.runs.first_pass import Estimate, estimating, present_plan
from harness.serial import digest, write_whole
from harness.settings import Share, instantiate
from harness.tasks.newterm.answers import Store
from harness.tasks.newterm.reviews import Question
from harness.templating import render

# A model often declines in an ordinary reply, which the provider does not mark. It does so in the prompt's language.
_DECLINES = re.compile(
    r"\b(?:sorry|I(?: am|['’]m) (?:unable|not able)"
    r"|I (?:can['’]t|can ?not|won['’]t|will not|must decline|apologi[sz]e))"
    r"\b.{0,60}\b(?:translat|help (?:you )?with|assist|comply|provide|fulfil|request|do that)",
    re.I | re.S,
)


def review(
    run: Run,
    ctx: Context,
    host: str,
    port: int,
    url: str | None,
    language: str | None,
    prompts: dict[str, str],
    overlap: Share = 0.0,
) -> None:
    benchmark = _described(run)
    questions = _offered(benchmark, run)
    translator = Translator(questions.values(), language, prompts) if language else None
    if not translator:
        require(not run.settings.dry_run, "Without recipe.language no model is called, so there is no dry run.")
        run.axes.clear()
    elif run.settings.dry_run:
        translator.estimate(ctx)
        return
    with listen(host, port, benchmark.place) as listener:
        access = access_to(listener, url, benchmark.place)
        with closing(_opened(benchmark)) as store:
            assignments = Assignments(
                store=store,
                questions=questions,
                answerable={entry.question.key: entry.question for entry in benchmark.entries},
                translations=translator.translate(ctx) if translator else {},
                overlap=overlap,
            )
            print(*run.notes, f"{len(questions):,} items; answers are kept in {paths.shown(store.path)}", sep="\n")
            serve(create_site(assignments, partial(_load, run), access, run.settings.seed), listener, access)
    present_review(run, Overview(tally(_load(run)), run.settings.seed))


def review_export(run: Run, rule: Rule, unreviewed: bool, replace: bool) -> None:
    benchmark, seed = _described(run), run.settings.seed
    if run.settings.dry_run:
        present_review(run, Overview(tally(benchmark), seed), ["This was a dry run: no clean file was written."])
        return
    done = export(benchmark, rule, unreviewed, replace)
    run.metrics |= done.counts
    run.clean_folder = str(done.folder)
    present_review(run, Overview(done.tally, seed), done.notes, f"To evaluate them: {done.command}")


def _load(run: Run) -> Benchmark:
    return load_benchmark(run.settings.data, run.settings.year, run.settings.task["skip_broken"])


def _described(run: Run) -> Benchmark:
    require("subtasks" in run.settings.task, "Only NewTerm benchmarks can be reviewed. Leave out task=.")
    benchmark = _load(run)
    run.data, run.data_hashes = benchmark.dataset.description, benchmark.dataset.files
    run.notes += benchmark.dataset.notes
    run.metrics |= {name: count for name, count in benchmark.dataset.counts.items() if count}
    return benchmark


def _offered(benchmark: Benchmark, run: Run) -> dict[str, Question]:
    """The questions that task=, task.terms and limit leave."""
    tasks = [task for task in run.settings.task["subtasks"] if task in benchmark.files]
    require(tasks, f"{paths.shown(benchmark.folder)} has no file for that task. Leave out task=.")
    settings = {"subtasks": tasks, "templates": [0], "unfiltered": True, "shuffle": False, "rotations": False}
    task = instantiate(
        run.settings.task | settings, "task", {name: run.config[name] for name in ("data", "year", "seed")}
    )
    terms = {item.cluster for item in task.load().items}
    questions = {entry.question.key: entry.question for entry in benchmark.entries if entry.item.cluster in terms}
    # Not an evaluation's subset: that is drawn by ids that hash the gold, so being in it would say something.
    keys = sorted(questions, key=lambda key: digest(run.settings.seed, key))
    by_task = ([key for key in keys if questions[key].task == name] for name in tasks)
    return {key: questions[key] for task_keys in by_task for key in task_keys[: run.settings.limit]}


def _opened(benchmark: Benchmark) -> Store:
    benchmark.place.mkdir(parents=True, exist_ok=True)
    if benchmark.answers_file != (writable := benchmark.place / ANSWERS):
        write_whole(writable, benchmark.answers_file.read_bytes())
    return Store(writable)


class Translator:
    def __init__(self, questions: Iterable[Question], language: str, prompts: Mapping[str, str]) -> None:
        self._label = f"into {language}"
        self._wanted: dict[tuple[str, str], tuple[str, Request]] = {}
        for question in questions:
            for kind, text in _texts(question):
                prompt = render(
                    prompts[kind], text=text, term=question.term, meaning=question.meaning, language=language
                )
                self._wanted[question.key, text] = kind, Request.of(prompt)
        # Equal requests, as for a meaning that three tasks share, are one call to the stored model.
        self._requests = [request for _, request in self._wanted.values()]

    def estimate(self, ctx: Context) -> None:
        async def count(models: Mapping[str, StoredModel]) -> Mapping[str, Estimate]:
            estimates = estimating(models)
            await each(self._label, models["model"].reply, self._requests)
            return estimates

        present_plan(ctx.run, ctx.call(count))

    def translate(self, ctx: Context) -> Translations:
        run = ctx.run
        replies = ctx.call(lambda models: each(self._label, models["model"].reply, self._requests))
        failed = [reply.error for reply in replies if reply.status is Status.ERROR]
        require(len(failed) < len(replies), f"No text could be translated. {''.join(failed[:1])}")
        release_models()  # the site may run for days
        translations = {}
        for (place, (kind, _)), reply in zip(self._wanted.items(), replies, strict=True):
            text = final_answer(reply.text)
            # A translator that fills in the blank would answer the question for the reviewer.
            if reply.status is Status.OK and text and (kind != "blank" or "_" in text) and not _DECLINES.search(text):
                translations[place] = text
        missing = len(replies) - len(translations)
        run.metrics |= {"translated": len(translations), "untranslated": missing}
        if missing:
            run.notes.append(
                f"{missing:,} of {len(replies):,} texts have no translation: "
                "the reply was empty, refused or cut off (see model.max_tokens), or it lost the blank."
                + "".join(f" Calls that failed: {len(failed):,}, as with: {error}" for error in failed[:1])
            )
        return translations


def _texts(question: Question) -> Iterator[tuple[str, str]]:
    """Each text to translate, after the name of the prompt for it."""
    yield "plain", question.meaning
    yield "blank" if question.task == "cost" else "with_term", question.text
    for option in () if question.task == "csj" else question.options:
        if folded_term(option) not in map(folded_term, [question.term, *question.term.split("|")]):
            yield "plain", option
