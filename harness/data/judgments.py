"""Open answers: comparing them by their words, as in SQuAD, and files of judgments on them."""

import json
import re
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.data.columns import BadCell, Columns, as_answers, as_text
from harness.data.replies import final_answer, tidy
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
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
# Punctuation that changes a value or a name: -5, 1.5, 1/2, <3, C++, C#, B-.
_SIGNS = re.compile(r"(?<!\w)[-.](?=\d)|(?<=\d)[./^](?=\d)|[+<>]|(?<=\w)#|(?<=\b[A-Za-z])-(?![\w-])")
_ENCLOSED = re.compile(r"""(\*\*?|`+|["'])(.+)\1|“(.+)”""")

ANSWERS = "review.sqlite"  # in a benchmark's folder: what its reviewers answered
HEADER = ("Question", "Gold answers", "Model answer", "Acceptable?")
SEPARATOR = " | "
_LABELS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "correct"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0", "incorrect"), False),
    "": None,
}

Pair = tuple[str, str]  # a question's key, and an answer


def normalised(text: str) -> str:
    return " ".join(_ARTICLE.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def exact_match(answer: str, golds: Iterable[str]) -> bool:
    return normalised(answer) in map(normalised, golds)


def signs(text: str) -> list[tuple[str, str]]:
    """Those that `normalised` drops although they matter. Each comes with what follows it, since 1.25 is not 12.5."""
    return list(zip(_SIGNS.findall(text), map(normalised, _SIGNS.split(text)[1:]), strict=True))


def plainly_matches(answer: str, golds: Iterable[str]) -> bool:
    """An exact match that does not rest on a dropped sign, or on nothing being left of the gold."""
    return any(
        exact_match(answer, [gold]) and signs(answer) == signs(gold)
        if normalised(gold)
        else verbatim(answer).casefold() == verbatim(gold).casefold()
        for gold in golds
    )


def verbatim(text: str) -> str:
    """Without enclosing quotes or emphasis, a final full stop, or the `.0` that a table adds to a whole number."""
    text = tidy(text).replace("−", "-").replace("’", "'")
    for _ in range(3):
        text = text[:-1] if len(text) > 1 and text[-1] in ".。" else text
        text = (enclosed[2] or enclosed[3]).strip() if (enclosed := _ENCLOSED.fullmatch(text)) else text
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def token_f1(answer: str, golds: Iterable[str]) -> float:
    words = Counter(normalised(answer).split())
    best = 0.0
    for gold in golds:
        wanted = Counter(normalised(gold).split())
        if shared := (words & wanted).total():
            best = max(best, 2 * shared / (words.total() + wanted.total()))
    return best


def word_overlap(answer: str, golds: Iterable[str]) -> float:
    """The share of the shorter side's words that the other has too, so that a full sentence loses nothing."""
    words = _bare_words(answer)
    return max(len(words & wanted) / max(1, min(len(words), len(wanted))) for wanted in map(_bare_words, golds))


def _bare_words(text: str) -> set[str]:
    letters = (letter for letter in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(letter))
    return set(re.findall(r"[^\W_]+", "".join(letters))) - {"a", "an", "the"}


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
    return bool(_UNSURE.search(text))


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
        """Without the pairs that are labelled both ways."""
        contested = _contested(self.rows)
        return {row.pair: row.acceptable for row in self.rows if row.pair not in contested}


def read_judgments(*paths: Path) -> Judgments:
    tables = [read_table(path, HEADER) for path in paths]
    name = " and ".join(table.name for table in tables)
    rows = [row for table in tables for row in _labelled_rows(table)]
    notes = [note for table in tables for note in table.notes]
    if contested := _contested(rows):
        notes.append(f"{name}: {len(contested)} answers are labelled both Yes and No, as {min(contested)[1]!r}.")
    return Judgments(
        name=name,
        files={path.name: file_sha256(path) for path in paths},
        rows=rows,
        blanks=sum(len(table.records) for table in tables) - len(rows),
        notes=notes,
    )


def _labelled_rows(table: Table) -> list[Judgment]:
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
                    golds=list(map(unguarded, golds)),
                    context=cells.get("context", ""),
                    system=cells.get("system", ""),
                )
            )
    require(rows, f"{table.name} has no label yet. Write Yes or No in the column '{roles['acceptable']}'.")
    return rows


def write_for_labelling(path: Path, cases: Iterable[tuple[str, list[str], str]]) -> None:
    """Questions, golds and answers with a blank label. No judge's verdict is shown, lest it sway the labeller."""
    rows = dict.fromkeys((question, gold_cell(golds), answer, "") for question, golds, answer in cases)
    write_csv(path, [HEADER, *rows], delimiter="\t")


def gold_cell(golds: list[str]) -> str:
    joined = SEPARATOR.join(golds)
    return joined if as_answers(joined, "", SEPARATOR) == golds else json.dumps(golds, ensure_ascii=False)


def _contested(rows: list[Judgment]) -> set[Pair]:
    return {row.pair for row in rows if row.acceptable} & {row.pair for row in rows if not row.acceptable}
