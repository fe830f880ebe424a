"""Getting each judge's verdicts on the labelled pairs, and its score for each system."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from harness.data.answers import question_key
from harness.data.tables import SUFFIXES
from harness.errors import require
from harness.judges.labels import LabelsJudge
from harness.parts import Judge
from harness.recipes.checking.pairs import Cases, answer_of, short_name
from harness.records import Dataset, Form, Item, Row, Run, Status
from harness.runs.assembly import Parts, build_part, offered_to_parts
from harness.runs.config import compose
from harness.runs.context import Context


@dataclass(kw_only=True)
class Judged:
    """What one judge said."""

    judge: Judge
    verdicts: dict[str, bool] = field(default_factory=dict)  # by pair; those without a verdict are absent
    rows: list[Row] = field(default_factory=list)  # of the pairs, unless the verdicts were recorded
    scores: dict[str, float] = field(default_factory=dict)  # by system
    mean_f1: dict[str, float] = field(default_factory=dict)  # by system, over the same answers
    errors: list[str] = field(default_factory=list)


def ask_judges(run: Run, names: Sequence[str], cases: Cases) -> tuple[dict[str, Judged], Judged]:
    """Each judge's results by its name, and the systems' scores under the labels."""
    ctx = Context(run)
    parts = ctx.parts
    own = run.config["axes"]["judge"]
    results = {} if own in names else {own: Judged(judge=parts.judge)}
    for name in names:
        shown = short_name(name) if _is_file(name) else name
        require(shown not in results, f"Two judges are named {shown}. Drop one, or rename its file.")
        results[shown] = Judged(judge=parts.judge if name == own else _built(name, run, parts))
    for name, result in results.items():
        require(Form.OPEN in result.judge.forms, f"The judge {name} does not take open answers.")
        result.judge.select(Dataset(items=cases.pairs, description=run.data))  # refuses before any model loads
        if isinstance(result.judge, LabelsJudge):
            recorded = result.judge.judgments
            run.data_hashes |= recorded.files
            run.notes += recorded.notes
    people = Judged(judge=cases.human)

    async def ask(_: object) -> None:
        for name, result in results.items():
            await _judge_pairs(name, result, parts, cases)
        for result in (*results.values(), people):
            await _score_systems(result, parts, cases)

    ctx.call(ask, parts.models, keep_partial=True)
    return results, people


def _is_file(name: str) -> bool:
    return Path(name).suffix.lower() in SUFFIXES


def _built(name: str, run: Run, parts: Parts) -> Judge:
    if _is_file(name):
        return LabelsJudge(path=name)
    config = compose([f"judge={name}"])
    return build_part(config, "judge", Judge, offered_to_parts(run.config, parts.models))


async def _judge_pairs(name: str, result: Judged, parts: Parts, cases: Cases) -> None:
    if isinstance(result.judge, LabelsJudge):
        recorded = result.judge.judgments.by_pair()
        pairs = {item.id: (item.cluster, answer_of(item)) for item in cases.pairs}
        result.verdicts = {id: recorded[pair] for id, pair in pairs.items() if pair in recorded}
        require(result.verdicts, f"{result.judge.path} judges none of the labelled pairs.")
        return
    result.rows = await _rows(result, parts, cases.pairs, name)
    result.verdicts = {row.id: row.correct for row in result.rows if row.correct is not None}


async def _score_systems(result: Judged, parts: Parts, cases: Cases) -> None:
    for system, items in cases.systems.items():
        if isinstance(result.judge, LabelsJudge):
            items = [item for item in items if question_key(item.question) in result.judge.by_question]
        if rows := [row for row in await _rows(result, parts, items, system) if row.correct is not None]:
            result.scores[system] = fmean(row.values["accuracy"] for row in rows)
            result.mean_f1[system] = fmean(row.values["f1"] for row in rows)


async def _rows(result: Judged, parts: Parts, items: list[Item], label: str) -> list[Row]:
    with tqdm(total=len(items), desc=label, unit="answer", delay=2, mininterval=2) as bar:
        runner = replace(parts.runner(bar.update), judge=result.judge)
        rows = [row async for row in runner.rows(items)]
    result.errors += [row.error for row in rows if row.status is Status.ERROR]
    return rows
