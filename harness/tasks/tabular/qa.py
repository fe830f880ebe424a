"""task=qa: questions with open answers."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data import published
from harness.data.answers import SquadGolds, by_squad, exact_match, token_f1
from harness.data.columns import BadCell, Columns, as_answers
from harness.data.judgments import SEPARATOR, unanswered
from harness.data.replies import final_answer
from harness.data.tables import Record, column_key
from harness.errors import require
from harness.records import Dataset, Episode, Form, Item, Measure, Status, Verdict
from harness.tasks.items import note_skipped
from harness.tasks.tabular.judge_table import paper_tables
from harness.tasks.tabular.task import TabularTask

_ALIASES = ("aliases", "answeraliases")
_ASSERTION = re.compile(r"[a-z][a-z-]*(?:\([\d.]+\))?:(?!//)|(?:not-)?(?:is|contains)-[a-z]+$")  # icontains:x, is-json


@dataclass(kw_only=True)
class QA(TabularTask):
    form = Form.OPEN
    kind = "qa"
    shares_items = True
    measures = (Measure("accuracy"), Measure("em"), Measure("f1"))
    comparison_tables = staticmethod(paper_tables)

    separator: str | None = SEPARATOR
    word_scores: bool = True
    squad_rule: bool | None = None

    def default_file(self) -> Path:
        require(not self.recorded, "model=recorded scores a prediction file. Name it, as in data=NQ_DPR.jsonl.")
        return published.published_file(published.QUESTIONS)

    def load(self) -> Dataset:
        dataset = super().load()
        if self.data is None and not self.dataset:
            dataset.description = "NQ-open, test set"
        # The first file holds the questions, and any other the worked examples.
        is_published = published.is_published(next(iter(dataset.files.values())))
        if is_published if self.squad_rule is None else self.squad_rule:
            dataset.items = [replace(item, gold=SquadGolds(item.gold)) for item in dataset.items]
        return dataset

    def with_answers(self, columns: Columns, rows: list[tuple[Record, Item]], dataset: Dataset) -> list[Item]:
        table, column = columns.table, columns.required("answer")

        named = columns.mapped.get("answer") is not None
        aliases = [name for name in table.columns if column_key(name) in _ALIASES and not named]
        dataset.notes += [
            f"'{name}' was read as further accepted answers. To leave it out, add task.columns.answer={column}."
            for name in aliases
        ]

        def answered(record: Record, item: Item) -> Item:
            golds = as_answers(record.fields.get(column), column, self.separator)
            if column.startswith("__expected") and golds and _ASSERTION.match(golds[0]):
                raise BadCell(
                    f"{golds[0][:60]!r} is an assertion of promptfoo, and no answer. Keep only the answer in the cell, "
                    "and choose the check with judge=exact, includes or llm"
                )
            further = [alias for name in aliases for alias in as_answers(record.fields.get(name), name, self.separator)]
            return replace(item, gold=golds + [alias for alias in further if alias not in golds])

        rows = self.read_each(table, rows, answered, dataset)
        note_skipped([f"{table.where(record)}: no gold answer." for record, item in rows if not item.gold], dataset)
        cells = [(cell, item.gold) for record, item in rows if isinstance(cell := record.fields.get(column), str)]
        if split := sum(len(golds) > 1 for _, golds in cells):
            dataset.notes.append(f"{split} cells of '{column}' were read as several accepted answers.")
        if whole := [cell for cell, golds in cells if len(golds) == 1 and {"|", ";"} & set(golds[0])]:
            dataset.notes.append(
                f"{len(whole)} cells such as {whole[0][:60]!r} were read as one answer each. See task.separator."
            )
        return [item for _, item in rows if item.gold]

    def values(self, item: Item, episode: Episode, verdict: Verdict) -> dict[str, float]:
        if not self.word_scores:
            return super().values(item, episode, verdict)
        lexical = {"em": 0.0, "f1": 0.0}
        if episode.reply.status is Status.OK and not unanswered(episode):
            case = final_answer(episode.reply.text), item.golds, by_squad(item.gold)
            lexical = {"em": float(exact_match(*case)), "f1": token_f1(*case)}
        return super().values(item, episode, verdict) | lexical
