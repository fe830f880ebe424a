"""The labelled pairs and systems on which judges are compared, and each judge's verdicts on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from harness import paths
from harness.data import published
from harness.data.judgments import Judgment, question_key
from harness.data.tables import SUFFIXES
from harness.errors import require
from harness.judges.labels import LabelsJudge
from harness.parts import Judge
from harness.records import Dataset, Form, Item, Reply, Row, Run, Status
from harness.runs.assembly import Parts, build_part, offered_to_parts
from harness.runs.config import compose
from harness.runs.context import Context
from harness.serial import digest
from harness.tasks.tabular.qa import QA

SAMPLE = paths.DATA / "samples" / "qa" / "labels.tsv"


@dataclass(frozen=True, kw_only=True)
class Cases:
    human: LabelsJudge
    pairs: list[Item]  # each with its answer as the recorded reply, and its question's key as the cluster
    labels: list[bool]
    systems: dict[str, list[Item]]


def half_of(question: str) -> str:
    """Name a question's half. It depends on the question alone, so that no seed or order can change it."""
    return "held_out" if int(digest(question_key(question)), 16) % 2 else "tuning"


def short_name(file: str) -> str:
    return Path(file).stem.removeprefix("NQ301_").removeprefix("NQ_")


def answer_of(item: Item) -> str:
    return item.recorded.text.strip() if item.recorded else ""


def load_cases(run: Run, half: str, questions: str | None, system_files: list[str]) -> Cases:
    data = run.settings.data
    if data is None:
        path = published.published_file(published.HUMAN_LABELS)
    else:
        path = SAMPLE if data == "sample" else published.located(data)
    people = LabelsJudge(path=str(path))
    human = people.judgments
    run.data = "the bundled sample (model-written and model-labelled)" if data == "sample" else human.name
    run.data_hashes |= human.files
    run.notes += human.notes
    labels = human.by_pair()
    in_half = {row.pair[0] for row in human.rows if half in ("all", half_of(row.question))}
    keys = set(sorted(in_half, key=lambda key: digest(run.settings.seed, key))[: run.settings.limit])
    rows = [row for row in human.rows if row.pair[0] in keys and row.pair in labels]
    require(rows, f"{human.name} leaves no labelled pair to compare with.")
    if not questions and published.sha256(published.HUMAN_LABELS) in human.files.values():
        questions = str(published.published_file(published.QUESTIONS))
    asked = {question_key(item.question): item for item in _items(run, questions, recorded=False)} if questions else {}
    items = [_pair_item(row, asked.get(row.pair[0]), human.name) for row in rows]
    systems = defaultdict(list)
    for row, item in zip(rows, items, strict=True):
        if row.system:
            systems[row.system].append(item)
    for file in system_files:
        require(short_name(file) not in systems, f"Two systems are named {short_name(file)}. Rename a file.")
        answered = [item for item in _items(run, file, recorded=True) if question_key(item.question) in keys]
        require(answered, f"{file} answers none of the labelled questions.")
        systems[short_name(file)] = answered
    pairs = list({item.id: item for item in items}.values())
    return Cases(
        human=people,
        pairs=pairs,
        labels=[labels[item.cluster, answer_of(item)] for item in pairs],
        systems=dict(systems),
    )


def _items(run: Run, file: str, recorded: bool) -> list[Item]:
    dataset = QA(data=file, recorded=recorded).load()
    run.data_hashes |= dataset.files
    run.notes += dataset.notes
    return list(dataset.items)


def _pair_item(row: Judgment, asked: Item | None, name: str) -> Item:
    golds = asked.gold if asked else row.golds
    require(
        golds,
        f"{name} has no gold answer for {row.question!r}. "
        "Add a column `Gold answers`, or name a file of questions and answers with recipe.questions=FILE.",
    )
    return Item(
        id=digest(row.pair, length=12),
        form=Form.OPEN,
        kind="qa",
        question=row.question,
        gold=golds,
        fields={"context": row.context or (asked.fields["context"] if asked else "")},
        cluster=row.pair[0],
        recorded=Reply(text=row.answer),
    )


@dataclass(kw_only=True)
class Judged:
    """What one judge said."""

    judge: Judge
    verdicts: dict[str, bool] = field(default_factory=dict)  # by pair; those without a verdict are absent
    rows: list[Row] = field(default_factory=list)  # of the pairs, unless the verdicts were recorded
    scores: dict[str, float] = field(default_factory=dict)  # by system
    mean_f1: dict[str, float] = field(default_factory=dict)  # by system, over the same answers
    errors: list[str] = field(default_factory=list)


def ask_judges(ctx: Context, names: Sequence[str], cases: Cases) -> tuple[dict[str, Judged], Judged]:
    """Each judge's results by its name, and the systems' scores under the labels."""
    run, parts = ctx.run, ctx.parts
    main = run.settings.axes["judge"]
    results = {} if main in names else {main: Judged(judge=parts.judge)}
    for name in names:
        shown = short_name(name) if _is_file(name) else name
        require(shown not in results, f"Two judges are named {shown}. Drop one, or rename its file.")
        results[shown] = Judged(judge=parts.judge if name == main else _built(name, run, parts))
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
