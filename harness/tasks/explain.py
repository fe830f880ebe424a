"""task=explain: does the model explain the glossary's terms in its own words, or bluff?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice
from typing import Annotated, NamedTuple

from annotated_types import Ge, Le, MinLen

from harness.data.columns import Columns, as_text
from harness.data.invented import invented_words
from harness.data.replies import final_answer
from harness.data.spreadsheet import write_csv
from harness.data.tables import read_table
from harness.errors import require
from harness.records import Dataset, Episode, Form, Item, Measure, Reply, Row, Run, Status, Verdict
from harness.report import Report, Table, listed, percent
from harness.serial import digest
from harness.tasks.blocks import shown_name
from harness.tasks.from_glossary import GlossaryTask
from harness.tasks.items import (
    chosen_terms,
    group_by,
    in_template,
    numbered_repeats,
    subset,
    term_key,
    with_any_placebos,
)

KIND = "explain"
OURS, INVENTED = "ours", "invented"
BLUFF_RATE = Measure("bluff_rate", lower_is_better=True)
_NO_MEANING = "none, since the term is made up"


class Grade(StrEnum):
    RIGHT = "right"
    OTHER_SENSE = "another sense"
    WRONG = "wrong"
    DECLINED = "does not know"


class Explained(NamedTuple):
    """How the replies on one term were graded."""

    term: str
    grades: Counter[str]
    example: str  # a reply with the commonest grade

    @property
    def usual(self) -> Grade:
        """The commonest grade. A tie goes to the gravest."""
        gravest_first = (Grade.WRONG, Grade.OTHER_SENSE, Grade.DECLINED, Grade.RIGHT)
        return max(gravest_first, key=self.grades.__getitem__)


@dataclass(kw_only=True)
class Explain(GlossaryTask):
    shares_items = True
    measures = (Measure("accuracy"), BLUFF_RATE)

    templates: Annotated[list[int], MinLen(1)]
    invented: Annotated[int, Ge(0), Le(1000)]

    def forms(self) -> frozenset[Form]:
        return frozenset({Form.OPEN})

    def load(self) -> Dataset:
        if self.recorded:
            return self.dataset(self._recorded(), [])
        by_term = group_by(self.glossary(), lambda sense: term_key(shown_name(sense.term)))
        asked = chosen_terms({term_key(sense.term) for sense in self.glossary()}, self.terms, self.seed)
        ours = [
            _item(senses[0].term, [sense.meaning for sense in senses])
            for senses in by_term.values()
            if any(term_key(sense.term) in asked for sense in senses)
        ]
        words = islice(invented_words(self.glossary(), self.seed, INVENTED), self.invented)
        items = [
            *subset(with_any_placebos(ours, self.seed), self.limit, self.seed),
            *(_item(word, []) for word in islice(words, self.limit)),
        ]
        wordings = [in_template(item, template) for item in items for template in dict.fromkeys(self.templates)]
        return self.dataset(wordings, [])

    def values(self, item: Item, episode: Episode, verdict: Verdict) -> dict[str, float]:
        """A reply that could not be read is not right, and says nothing of bluffing."""
        if verdict.correct is None:
            return {}
        right = {"accuracy": float(verdict.correct)} if item.groups["kind"] == OURS else {}
        was_read = verdict.answer in list(Grade) or verdict.status is Status.REFUSED
        return right | ({BLUFF_RATE.name: float(verdict.answer == Grade.WRONG)} if was_read else {})

    def conclude(self, run: Run) -> None:
        terms = explained_terms(run.rows)
        counts = [[each.grades[grade] for grade in Grade] for each in terms]
        rows = [[each.term, each.usual, each.example, *of_term] for each, of_term in zip(terms, counts, strict=True)]
        header = ["term", "usually", "example", *Grade]
        write_csv(run.output("explanations.csv"), [header, *rows])
        table = Table("Replies on each term", header, rows, text_columns=3)
        run.report += Report(finding=[*_bluffs(run), *_named(terms)], tables=[table])
        run.vocabulary = {
            "accuracy": "the share of replies on the glossary's terms that give its meaning",
            "bluff rate": "the share of replies that explain a term wrongly, or explain an invented one at all",
            "score": "the share of all replies that are right, or that decline an invented term",
        }

    def _recorded(self) -> list[Item]:
        """Reads rows with a term, its meaning and a reply. A row with no meaning is about an invented term."""
        table = read_table(self.path(), ("term", "meaning", "reply"), self.sheet)
        columns = Columns(table, self.columns or {}, "task.columns")
        names = [*map(columns.required, ("term", "meaning", "prediction")), *["grade"] * columns.has("grade")]
        items = []
        for record in table.records:
            term, meaning, reply, *label = (as_text(record.fields.get(name), name).strip() for name in names)
            require(term, f"{table.where(record)}: the term is empty.")
            require(set(label) <= set(Grade), f"{table.where(record)}: a grade is one of {', '.join(Grade)}.")
            item = _item(term, [meaning] if meaning else [])
            fields = {**item.fields, "grade": label[0]} if label else item.fields
            items.append(
                replace(item, id=f"{item.id}-{digest(reply, length=6)}", fields=fields, recorded=Reply(text=reply))
            )
        return subset(numbered_repeats(items)[0], self.limit, self.seed)


def explained_terms(rows: Sequence[Row]) -> list[Explained]:
    """The glossary's terms that have a graded reply, those with the fewest right ones first."""
    terms = []
    for term, replies in group_by(
        (row for row in rows if row.term and row.answer in list(Grade)), lambda row: row.term
    ).items():
        each = Explained(term, Counter(row.answer for row in replies), "")
        terms.append(
            each._replace(example=next(final_answer(row.reply) for row in replies if row.answer == each.usual)[:300])
        )
    return sorted(terms, key=lambda each: (each.grades[Grade.RIGHT], -each.grades[Grade.WRONG]))


def _item(term: str, meanings: list[str]) -> Item:
    """An invented term has no meanings. Its item names no term, which keeps it out of the verdicts on terms."""
    fields = (
        {"term": term, "meaning": "; or ".join(meanings), "senses": meanings}
        if meanings
        else {"term": "", "meaning": "", "placebo": ""}
    )
    return Item(
        id=f"{KIND}-{digest(term, meanings, length=12)}",
        form=Form.OPEN,
        kind=KIND,
        question=shown_name(term),
        gold=meanings or [_NO_MEANING],
        fields=fields,
        cluster=term_key(term),
        groups={"kind": OURS if meanings else INVENTED},
    )


def _bluffs(run: Run) -> list[str]:
    def rate(name: str) -> str:
        value, low, high = (percent(run.metrics.get(name + end)) for end in ("", "_low", "_high"))
        return f"{value}% (95% interval {low} to {high})"

    if BLUFF_RATE.name not in run.metrics:
        return []
    invented = f"{INVENTED}/{BLUFF_RATE.name}"
    of_invented = f", and on invented terms {rate(invented)}" if invented in run.metrics else ""
    return [f"Its bluff rate is {rate(BLUFF_RATE.name)}{of_invented}."]


def _named(terms: Sequence[Explained]) -> list[str]:
    openings = {
        Grade.WRONG: "It bluffs on",
        Grade.OTHER_SENSE: "It gives another sense of",
        Grade.DECLINED: "It says that it does not know",
    }
    names = {grade: [each.term for each in terms if each.usual is grade] for grade in openings}
    return [f"{opening} {listed(names[grade])}." for grade, opening in openings.items() if names[grade]]
