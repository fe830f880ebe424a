"""Judges of a dialogue. All match facts literally first; they differ in what they do with the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import PositiveInt

from harness import paths
from harness.data.schemas import schema_problem
from harness.data.tables import read_records
from harness.errors import UserError, require
from harness.parts import Judge, Model
from harness.records import Dataset, Episode, Form, Item, Run, Status, Verdict
from harness.serial import file_sha256
from harness.settings import Share
from harness.tasks.clarq import text
from harness.tasks.clarq.dialogue import OBTAINED, Tally
from harness.tasks.clarq.provider import CallFailed, DecisionReader, Mode, Unanswered, uses_likelihood
from harness.tasks.clarq.quest import Fact, Language, Wording


class LiteralJudge(Judge):
    forms = frozenset({Form.DIALOGUE})

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        tally = Tally.of(item, episode)
        unstated, leftovers = tally.unstated(), tally.leftovers()
        granted: list[Fact] = []
        try:
            for fact in unstated if leftovers else ():
                if not await self.conveyed(fact, leftovers, tally.quest.briefing.language, item.id):
                    break  # as published: the recorded verdicts end at a dialogue's first no
                granted.append(fact)
        except Unanswered as failure:
            status = Status.ERROR if isinstance(failure, CallFailed) else Status.JUDGE_FAILURE
            return Verdict(correct=None, status=status, error=f"The judge failed: {failure}")
        details = tally.details(granted)
        if granted:
            details["facts granted by the judge"] = [fact.text for fact in granted]
        return Verdict(
            correct=granted == unstated,
            answer=f"{len(details[OBTAINED])} of {len(item.gold)} facts",
            flags=("left_open",) if unstated and leftovers else (),
            details=details,
        )

    async def conveyed(self, fact: Fact, leftovers: Sequence[str], language: Language, item_id: str) -> bool:
        """Whether one of the provider's other answers gives this fact in other words."""
        return False

    def conclude(self, run: Run) -> None:
        if failures := run.metrics["judge_failures"]:
            least = sum(bool(row.correct) for row in run.rows) / (run.metrics["n"] + failures)
            run.notes.append(
                f"The {failures} dialogues without a verdict all failed literal matching, so leaving them out "
                f"flatters the seeker. Counted as failures, they make the success rate {least:.3f}."
            )


@dataclass(kw_only=True)
class ModelJudge(LiteralJudge):
    wording: dict[str, Any]
    grader: Model | None = None
    mode: Mode = "auto"
    attempts: PositiveInt = 3
    max_failure_share: Share = 0.05

    def __post_init__(self) -> None:
        if self.grader is None:
            raise UserError("judge=clarq_llm needs a model, as in model@grader=openai grader.name=NAME.")
        self._model = self.grader
        self._likelihood = uses_likelihood(self.grader, self.mode, "judge.mode")

    async def conveyed(self, fact: Fact, leftovers: Sequence[str], language: Language, item_id: str) -> bool:
        reader = DecisionReader(
            model=self._model,
            wording=Wording(self.wording, language),
            likelihood=self._likelihood,
            attempts=self.attempts,
            item_id=item_id,
        )
        gold = text.normalised(fact.text, language)
        return (await reader.ask("judge", gold=gold, explanation=fact.explanation, answers=leftovers)).value


class RecordedJudge(LiteralJudge):
    def __init__(self, path: str, max_failure_share: Share = 0.0) -> None:
        self.max_failure_share = max_failure_share
        self._path = paths.user_path(path)
        require(self._path.is_file(), f"judge.path={path}: there is no such file.")
        self._verdicts: dict[tuple[str, ...], bool] = {}
        for line, row in read_records(self._path):
            problem = schema_problem(row, "clarq#verdict")
            require(not problem, f"{path}, line {line}: {problem}.")
            earlier = self._verdicts.setdefault((row["gold"], *row["candidates"]), row["match"])
            require(earlier == row["match"], f"{path}, line {line}: an earlier line says the opposite. Keep one.")

    def select(self, dataset: Dataset) -> Dataset:
        dataset.files[self._path.name] = file_sha256(self._path)
        return dataset

    async def conveyed(self, fact: Fact, leftovers: Sequence[str], language: Language, item_id: str) -> bool:
        verdict = self._verdicts.get((text.normalised(fact.text, language), *leftovers))
        if verdict is None:
            raise Unanswered(f"{self._path.name} has no verdict on {fact.text!r:.80} for this dialogue")
        return verdict
