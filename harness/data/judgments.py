"""Open answers: replies that give none, and files of judgments on them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.data.answers import SquadGolds
from harness.data.columns import BadCell, Columns, as_answers, as_text
from harness.data.published import is_published
from harness.data.replies import final_answer
from harness.data.spreadsheet import unguarded, write_csv
from harness.data.tables import Table, read_table
from harness.errors import UserError, require
from harness.records import Episode, Status, Verdict
from harness.serial import file_sha256

_UNSURE = re.compile(
    r"\b(?:do(?:n't| not) know|not sure|unsure|no idea|can(?:'t|not| not) (?:say|tell)|i (?:pass|abstain))\b"
    r"|^\W*(?:pass|abstain|idk|unknown)\W*$|不知道",
    re.I,
)

ANSWERS = "review.sqlite"  # in a benchmark's folder: what its reviewers answered
HEADER = ("Question", "Gold answers", "Model answer", "Acceptable?")
SEPARATOR = " | "
_LABELS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "correct"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0", "incorrect"), False),
    "": None,
}

Pair = tuple[str, str]  # a question's key, and an answer


def question_key(question: str) -> str:
    """What joins a question across files that differ in case, spacing and punctuation."""
    return "".join(filter(str.isalnum, question.lower())) or question


def unanswered(episode: Episode) -> Verdict | None:
    """The verdict on a reply that is only thoughts, or that takes up the offer to abstain."""
    answer = final_answer(episode.reply.text)
    if not answer and episode.reply.text.strip():
        return Verdict(correct=False, status=Status.UNPARSED)
    if episode.may_abstain and sounds_unsure(answer):
        return Verdict(correct=False, status=Status.ABSTAINED)
    return None


def sounds_unsure(text: str) -> bool:
    return bool(_UNSURE.search(text.replace("’", "'")))


@dataclass(frozen=True, kw_only=True)
class Judgment:
    question: str
    answer: str
    acceptable: bool
    golds: list[str]
    context: str
    system: str

    @property
    def pair(self) -> Pair:
        return question_key(self.question), self.answer


@dataclass(frozen=True, kw_only=True)
class Judgments:
    name: str
    files: dict[str, str]  # name → SHA-256
    rows: list[Judgment]
    blanks: int
    notes: list[str]

    def by_question(self) -> dict[str, list[Judgment]]:
        grouped = defaultdict(list)
        for row in self.rows:
            grouped[row.pair[0]].append(row)
        return dict(grouped)

    def by_pair(self) -> dict[Pair, bool]:
        """Each pair's label, leaving out the pairs that are labelled both ways."""
        contested = _contested(self.rows)
        return {row.pair: row.acceptable for row in self.rows if row.pair not in contested}


def read_judgments(*paths: Path) -> Judgments:
    tables = [read_table(path, HEADER) for path in paths]
    name = " and ".join(table.name for table in tables)
    hashes = list(map(file_sha256, paths))
    rows = [
        row for table, sha256 in zip(tables, hashes, strict=True) for row in _labelled_rows(table, is_published(sha256))
    ]
    notes = [note for table in tables for note in table.notes]
    if contested := _contested(rows):
        notes.append(f"{name}: {len(contested)} answers are labelled both Yes and No, as {min(contested)[1]!r}.")
    return Judgments(
        name=name,
        files={path.name: sha256 for path, sha256 in zip(paths, hashes, strict=True)},
        rows=rows,
        blanks=sum(len(table.records) for table in tables) - len(rows),
        notes=notes,
    )


def _labelled_rows(table: Table, published: bool) -> list[Judgment]:
    require(table.records, f"{table.name} holds no rows.")
    columns = Columns(table, {})
    roles = {role: columns.required(role) for role in ("question", "prediction", "acceptable")}
    roles |= {role: column for role in ("context", "system") if (column := columns.optional(role))}
    gold = columns.optional("answer")
    rows = []
    for record in table.records:
        try:
            cells = {role: unguarded(as_text(record.fields.get(name), name)).strip() for role, name in roles.items()}
            golds = as_answers(record.fields.get(gold), gold, SEPARATOR) if gold else []
            label = re.sub(r"(?<=^[01])[.,]0+$", "", cells["acceptable"].lower())  # a column with blanks is saved so
            if label not in _LABELS:
                raise BadCell(f"'{roles['acceptable']}' must be Yes, No or blank, not {cells['acceptable'][:60]!r}")
            if not cells["question"]:
                raise BadCell(f"'{roles['question']}' is empty")
        except BadCell as problem:
            raise UserError(f"{table.where(record)}: {problem}.") from problem
        if (acceptable := _LABELS[label]) is not None:
            rows.append(
                Judgment(
                    question=cells["question"],
                    answer=cells["prediction"],
                    acceptable=acceptable,
                    golds=(SquadGolds if published else list)(map(unguarded, golds)),
                    context=cells.get("context", ""),
                    system=cells.get("system", ""),
                )
            )
    require(rows, f"{table.name} has no label yet. Write Yes or No in the column '{roles['acceptable']}'.")
    return rows


def write_for_labelling(path: Path, cases: Iterable[tuple[str, list[str], str]]) -> None:
    """Questions, golds and answers with a blank label. A judge's verdict is left out, since it could sway people."""
    rows = dict.fromkeys((question, gold_cell(golds), answer, "") for question, golds, answer in cases)
    write_csv(path, [HEADER, *rows], delimiter="\t")


def gold_cell(golds: list[str]) -> str:
    joined = SEPARATOR.join(golds)
    return joined if as_answers(joined, "", SEPARATOR) == golds else json.dumps(golds, ensure_ascii=False)


def _contested(rows: list[Judgment]) -> set[Pair]:
    return {row.pair for row in rows if row.acceptable} & {row.pair for row in rows if not row.acceptable}
