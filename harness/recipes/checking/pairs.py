"""The labelled pairs and the systems on which judges are compared."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import paths
from harness.data import qa_eval
from harness.data.answers import question_key
from harness.data.judgments import Judgment
from harness.errors import require
from harness.judges.labels import LabelsJudge
from harness.records import Form, Item, Reply, Run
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
    """Depends on the question alone, so that no seed or order can move one to the other half."""
    return "held_out" if int(digest(question_key(question)), 16) % 2 else "tuning"


def short_name(file: str) -> str:
    return Path(file).stem.removeprefix("NQ301_").removeprefix("NQ_")


def answer_of(item: Item) -> str:
    return item.recorded.text.strip() if item.recorded else ""


def load_cases(run: Run, half: str, questions: str | None, system_files: list[str]) -> Cases:
    data = run.config["data"]
    if data is None:
        path = qa_eval.published_file(qa_eval.HUMAN_LABELS)
    else:
        path = SAMPLE if data == "sample" else qa_eval.located(data)
    people = LabelsJudge(path=str(path))
    human = people.judgments
    run.data = "the bundled sample (model-written and model-labelled)" if data == "sample" else human.name
    run.data_hashes |= human.files
    run.notes += human.notes
    labels = human.by_pair()
    in_half = {row.pair[0] for row in human.rows if half in ("all", half_of(row.question))}
    keys = set(sorted(in_half, key=lambda key: digest(run.config["seed"], key))[: run.config["limit"]])
    rows = [row for row in human.rows if row.pair[0] in keys and row.pair in labels]
    require(rows, f"{human.name} leaves no labelled pair to compare with.")
    if not questions and qa_eval.sha256(qa_eval.HUMAN_LABELS) in human.files.values():
        questions = str(qa_eval.published_file(qa_eval.QUESTIONS))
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
