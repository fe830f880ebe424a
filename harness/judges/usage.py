"""The judge of task=usage: does a reply use a name that the glossary forbids, or a term against its meaning?"""

import asyncio
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from harness import paths
from harness.data.glossary import glossary_sha256, read_glossary
from harness.data.replies import final_answer
from harness.data.spreadsheet import write_csv
from harness.data.terms import Lookup, first_use
from harness.errors import require
from harness.judges.grading import NoGrade, Question, unanswered
from harness.parts import Judge, Model
from harness.records import Dataset, Episode, Form, Item, Run, Sense, Verdict
from harness.report import Report, Table, listed
from harness.settings import Share
from harness.tasks.tabular.usage import AVOIDED, MISUSED

MOST_QUOTED = 500
_AROUND = 150  # characters that are quoted on each side of a term
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n|\n(?=\s*(?:[-*•]|\d+[.)]) )")
Fault = dict[str, str]


@dataclass(kw_only=True)
class UsageJudge(Judge):
    forms = frozenset({Form.OPEN})
    reads_cut_off = True

    glossary: str | None
    columns: dict[str, str | None] | None = None
    sheet: str | None = None
    question: dict[str, Any]
    max_failure_share: Share = 0.05
    grader: Model | None = None

    def __post_init__(self) -> None:
        self._path = paths.user_path(require(self.glossary, "task=usage needs your terms: glossary=FILE."))
        self._question = Question(**self.question)

    @cached_property
    def _senses(self) -> list[Sense]:
        require(self._path.exists(), f"glossary: there is no file {paths.shown(self._path)}.")
        return read_glossary(self._path, self.columns, self.sheet, "judge.columns")

    @cached_property
    def _instead(self) -> dict[str, str]:
        """Each name to avoid, and the term to use in its place."""
        return {name: sense.term for sense in self._senses for name in sense.avoid}

    @cached_property
    def _lookup(self) -> Lookup:
        """One index holds terms and names to avoid, so such a name inside a longer, allowed term does not count."""
        return Lookup([*((s.term, s.meaning) for s in self._senses), *((name, "") for name in self._instead)])

    def select(self, dataset: Dataset) -> Dataset:
        require(
            self._instead or self.grader,
            f"There is nothing to check. List outdated or forbidden names in a column `avoid` of {self.glossary}, "
            "or have the use of the terms checked with model@grader=NAME.",
        )
        dataset.files[f"glossary/{self._path.name}"] = glossary_sha256(self._path)
        if not self.grader:
            dataset.notes.append("Only names are checked. model@grader=NAME also finds terms used in a wrong sense.")
        return dataset

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        if verdict := unanswered(episode):
            return verdict
        sentences = filter(None, map(str.strip, _SENTENCE_END.split(final_answer(episode.reply.text))))
        uses = dict.fromkeys((use.term, sentence) for sentence in sentences for use in self._lookup.uses(sentence))
        uses = {use: None for use in uses if not self._is_allowed(*use)}
        faults: dict[str, list[Fault]] = {}
        flags: set[str] = set()
        if self._instead:
            faults[AVOIDED.name] = [
                _fault(term, text, self._instead[term]) for term, text in uses if term in self._instead
            ]
        if self.grader:
            checks = (self._misuse(self.grader, item, flags, *use) for use in uses if use[0] not in self._instead)
            found = await asyncio.gather(*checks)
            if failed := next((each for each in found if isinstance(each, NoGrade)), None):
                return failed.verdict
            faults[MISUSED.name] = [each for each in found if isinstance(each, dict)]
        names = list(dict.fromkeys(fault["name"] for kind in faults.values() for fault in kind))
        return Verdict(
            correct=not names,
            answer=", ".join(names) or "no fault",
            details={"faults": faults},
            flags=tuple(sorted(flags)),
        )

    def _is_allowed(self, name: str, sentence: str) -> bool:
        """The matcher takes "e-mail" for "email", so such a name counts only where it is spelt just so."""
        is_a_spelling = name in self._instead and any(
            use.term == self._instead[name] and len(use.text) >= len(name) - 1 for use in self._lookup.uses(name)
        )
        return is_a_spelling and not regex.search(rf"(?<!\w){regex.escape(name)}", sentence)

    async def _misuse(
        self, grader: Model, item: Item, flags: set[str], term: str, sentence: str
    ) -> Fault | NoGrade | None:
        meaning = "; or ".join(meaning for _, meaning in self._lookup.senses(term))
        try:
            found = await self._question.ask(grader, item.id, flags, term=term, meaning=meaning, sentence=sentence)
        except NoGrade as failure:
            return failure
        return _fault(term, sentence, meaning) if found else None

    def conclude(self, run: Run) -> None:
        cases = [
            (kind, fault, row)
            for row in run.rows
            for kind, found in row.details.get("faults", {}).items()
            for fault in found
        ]
        header = ["fault", "name", "the reply says", "the glossary says", "id"]
        rows = [[kind.replace("_", " "), f["name"], f["quote"], f["glossary"], row.id] for kind, f, row in cases]
        write_csv(run.output("cases.csv"), [header, *rows])
        finding = []
        for measure, verb in ((AVOIDED, "a name to avoid"), (MISUSED, "a term against its meaning")):
            pairs = {(row.id, fault["name"]) for kind, fault, row in cases if kind == measure.name}
            counts = Counter(name for _, name in sorted(pairs)).most_common()
            if measure.name in run.metrics:
                which = f": {listed([f'{name} ({count})' for name, count in counts])}" if counts else ""
                finding.append(f"{len(dict(pairs)):,} of {run.metrics['n']:,} replies use {verb}{which}.")
        note = f"These are the first {MOST_QUOTED}, and cases.csv has all." if len(rows) > MOST_QUOTED else ""
        table = Table("Each case", header[:4], [row[:4] for row in rows[:MOST_QUOTED]], note, text_columns=4)
        run.report += Report(
            finding=[*finding, *["report.html and cases.csv quote each case."] * bool(rows)],
            tables=[table] * bool(rows),
        )


def _fault(name: str, sentence: str, glossary: str) -> Fault:
    quote = sentence[: 2 * _AROUND]
    if span := first_use(name, sentence):
        before, use, after = sentence[: span[0]], sentence[slice(*span)], sentence[span[1] :]
        quote = (
            f"{'…' * (len(before) > _AROUND)}{before[-_AROUND:]}«{use}»{after[:_AROUND]}{'…' * (len(after) > _AROUND)}"
        )
    return {"name": name, "quote": quote, "glossary": glossary}
