"""From `data=` to a benchmark that is ready to be asked: built if need be, reviewed if wanted, and audited."""

import io
import shlex
import shutil
import sys
from contextlib import redirect_stderr, suppress
from copy import copy
from itertools import cycle, islice
from pathlib import Path

from harness import paths
from harness.adapt.comparison import RemedyComparison
from harness.build.card import sense_key
from harness.build.recipe import read_senses
from harness.build.settings import Settings, settings_of
from harness.data.glossary import TERMS_FILE
from harness.data.tables import read_records
from harness.errors import UserError
from harness.recipes.audit.recipe import giveaway
from harness.records import Config, Run, Sense, State
from harness.report import warning
from harness.results import folder
from harness.review.benchmark import load_benchmark
from harness.review.export import export, has_answers
from harness.review.tally import Rule
from harness.runs.context import Changes, Context
from harness.serial import digest, file_sha256, write_jsonl
from harness.tasks.newterm import files

_KEPT = "benchmarks"


def has_items(data: str) -> bool:
    place = files.benchmark_folder(data)
    names = {path.name.lower() for path in place.iterdir()} if place.is_dir() else set()
    return any(name.startswith(files.SUBTASKS) and name.endswith(".jsonl") for name in names)


def build(ctx: Context) -> Run:
    config = ctx.config
    _point_to_earlier(ctx.run)
    axes = config["axes"] | {"model": config["axes"]["teacher"]}
    # A gate is about the model under test, and must not have the questions written anew.
    changes = {"model": config["teacher"], "teacher": None, "limit": None, "axes": axes, "gate": {}}
    if config["task"]["subtasks"] == ["cost"] and not (config["build"]["tasks"] or config["build"]["extend"]):
        changes["build.tasks"] = list(files.SUBTASKS)  # the default build writes no COST
    return _step(ctx, "build", changes | {"build.masked_by": _masked_by(config)})


def _masked_by(config: Config) -> str | None:
    """The build's role that drops what it answers without the term. The model under test would keep what it fails."""
    tested = config["model"].get("name", config["model"])
    nodes = {"guesser": config["guesser"] or config["teacher"], "model": config["teacher"]}
    others = [role for role, node in nodes.items() if node.get("name", node) != tested]
    chosen: str | None = config["build"]["masked_by"]
    return chosen if chosen in (None, *others) else next(iter(others), None)


def _point_to_earlier(run: Run) -> None:
    """Suggests build.extend before anything is paid for, if a kept benchmark has most of these senses."""
    settings, kept_terms = settings_of(run.config), list((paths.home() / _KEPT).glob(f"[!.]*/{TERMS_FILE}"))
    if settings.extend or not kept_terms:
        return
    senses = {sense_key(sense.term, sense.meaning) for sense in _senses(run, settings)}
    alike = []
    for path in kept_terms:
        with suppress(UserError, KeyError, OSError):  # a damaged benchmark is not worth pointing to
            earlier = {sense_key(row["term"], row["meaning"]) for _, row in read_records(path)}
            alike.append((len(earlier & senses) / len(earlier | senses), path.stat().st_mtime, path.parent))
    if alike and 0.5 < max(alike)[0] < 1:
        setting = shlex.quote(f"build.extend={paths.shown(max(alike)[2])}")
        run.notes.append(f"An earlier benchmark has most of these terms. To keep its items and reviews, add {setting}")
        print(run.notes[-1], file=sys.stderr)


def _senses(run: Run, settings: Settings) -> list[Sense]:
    """Reads the glossary without printing its notes, which the build prints."""
    with redirect_stderr(io.StringIO()):
        return read_senses(copy(run), settings)


def kept(built: Run) -> str:
    """Copies the benchmark to a folder named by its content, where the same command finds it and its reviews."""
    source = built.folder / files.BUILT
    content = digest([file_sha256(path) for path in sorted(source.glob("*.jsonl"))], length=8)
    place = paths.home() / _KEPT / folder.folder_name(Path(str(built.settings.data)).stem, content)
    if not place.exists():
        shutil.copytree(source, unfinished := place.with_name(f".{built.id}"))
        unfinished.rename(place)
    return paths.shown(place)


def stand_in(ctx: Context, planned: Run) -> str:
    """For a dry run: as many questions as the build would write, made by putting these terms into the sample's."""
    settings, place = settings_of(planned.config), ctx.run.output("stand_in")
    senses = _senses(planned, settings)
    place.mkdir(exist_ok=True)
    for task in settings.tasks:
        name = f"{task.upper()}.jsonl"
        rows: list[dict[str, object]] = []
        models = cycle(row for _, row in read_records(files.SAMPLE / name))
        for sense in senses:
            for row in islice(models, settings.items_per_term):
                question = row["question"].replace(row["term"], sense.term) + f" ({len(rows)})"
                rows.append(row | {"term": sense.term, "meaning": sense.meaning, "question": question})
        write_jsonl(place / name, rows)
    # The card tells the reader that the other tasks are not missing.
    counts = dict.fromkeys(settings.tasks, len(senses) * settings.items_per_term)
    write_jsonl(place / files.CARD, [{"format_version": files.FORMAT_VERSION, "items": counts}])
    return str(place)


def reviewed(run: Run, data: str, rule: Rule, unreviewed: bool) -> str | None:
    """The folder of the items that passed. None, and the run pauses, if there is no answer yet."""
    benchmark = load_benchmark(data)
    if not has_answers(benchmark):
        run.fall_short(
            f"Paused for review. Start the site:\n  python -m harness recipe=review {shlex.quote(f'data={data}')}\n"
            "When the reviewers have answered, repeat this command."
        )
        return None
    done = export(benchmark, rule, unreviewed)
    run.notes += done.notes
    run.metrics |= {f"review/{name}": count for name, count in done.counts.items()}
    return paths.shown(done.folder)


def audit(ctx: Context) -> Run:
    ctx.load()  # the audit and the evaluations all take these items
    return _step(ctx, "audit", {"teacher": None, "guesser": None})


def note_audit(run: Run, audited: Run, compared: RemedyComparison) -> None:
    """The questions pass if no rule answers them, and nor does the model with their terms masked."""
    causes = [giveaway(compared.masked)] if compared.masked else []
    causes += [] if audited.metrics["passed"] else [f"See {audited.folder.name}/report.html."]
    run.metrics["audit/passed"] = int(not any(causes))
    failure = ["the questions do not pass the audit, so a model may score without knowing the terms.", *causes]
    run.notes.append(
        warning(" ".join(filter(None, failure))) if any(causes) else "The questions pass the audit for shortcuts."
    )


def _step(ctx: Context, recipe: str, changes: Changes) -> Run:
    step = ctx.child(recipe, changes, recipe)
    if step.state is not State.COMPLETE:
        raise UserError(f"The {recipe} did not finish. {step.problem}")
    return step
