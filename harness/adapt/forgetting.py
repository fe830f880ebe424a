"""What a change of weights costs on text and questions that have nothing to do with the terms."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from harness import paths
from harness.adapt.remedy import Treatment
from harness.data.tables import read_text
from harness.entry import Entry
from harness.errors import require
from harness.records import Config, Request, Run
from harness.results.compare.differences import compare
from harness.runs.config import compose, with_room_to_reply
from harness.runs.context import Context
from harness.runs.evaluation import estimate_in
from harness.runs.first_pass import estimate_requests
from harness.serial import write_jsonl
from harness.stats.intervals import Estimate, spread, unbounded_estimate

GENERAL = paths.DATA / "samples" / "general"
OPENING_WORDS = 3  # the model gets so many words of a passage, and the rest is scored
MOST_PASSAGES, MOST_WORDS = 2000, 200
_FROM_THE_COMMAND = ("model", "seed", "resume", "budget", "gate")


@dataclass(frozen=True)
class Forgotten:
    text: Estimate | None = None  # the rise in loss, as a share of the loss before
    questions: Estimate | None = None  # the change in accuracy

    @property
    def is_clear(self) -> bool:
        return bool(self.text and (self.text.low or 0) > 0) or bool(self.questions and (self.questions.high or 0) < 0)


@dataclass(kw_only=True)
class Forgetting:
    run: Run
    ctx: Context
    text: str | None = "sample"
    questions: str | None = "sample"
    task: str = "choice"
    limit: int | None = None
    _losses: dict[str, list[float]] = field(default_factory=dict, init=False)
    _answers: dict[str, Entry] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        require(self.limit is None or self.limit > 0, "forgetting.limit must be at least 1.")
        self._passages = read_passages(located(self.text, "text.txt"))[: self.limit] if self.text else []
        self._requests = [Request.of(opening, candidates=(rest,)) for opening, rest in self._passages]
        if self.questions:
            config = self.run.config
            self._quiz = compose([f"task={self.task}"]) | {key: config[key] for key in _FROM_THE_COMMAND}
            self._quiz = with_room_to_reply(self._quiz) | {"data": self._data(self.questions), "limit": self.limit}
            if "gold" in self._quiz["task"]:  # it has options, and so can be answered as the benchmark is
                self._quiz["prompt"]["answer"] = config["prompt"]["answer"]
            self._quiz["axes"]["model"] = config["axes"]["model"]
            Context(self.run, self.ctx, self._quiz).load()  # a broken file is found before the training, not after

    def after(self, name: str, treatment: Treatment) -> Forgotten:
        both = {"BASE": Treatment(), name: Treatment(model=treatment.model)}
        return Forgotten(self._on_text(both) if self.text else None, self._on_quiz(both) if self.questions else None)

    def plan(self, step: Context, name: str, treatment: Treatment) -> None:
        for line, applied in (("BASE", Treatment()), (name, treatment)):
            estimate_requests(step.run, self._plain(line, applied), "model", self._requests)
            if self.questions:
                step.child(
                    f"unrelated_{line}", {"dry_run": True}, estimate_in, base=applied.applied_to(self._quiz, line)
                )

    def _data(self, questions: str) -> str | None:
        if questions == "published":
            return None
        return questions if self.task != "choice" else str(located(questions, "questions.csv"))

    def _plain(self, name: str, treatment: Treatment) -> Config:
        return Treatment(model=treatment.model | {"chat_template": "none"}).applied_to(self.ctx.config, name)

    def _on_text(self, both: dict[str, Treatment]) -> Estimate:
        for name, treatment in both.items():
            if name not in self._losses:
                replies = self.ctx.changed(self._plain(name, treatment)).ask("model", self._requests, f"text {name}")
                self._losses[name] = [-reply.logprobs[0] for reply in replies]
        lines = (
            {"text": " ".join(passage), "loss": {name: losses[row] for name, losses in self._losses.items()}}
            for row, passage in enumerate(self._passages)
        )
        write_jsonl(self.run.output("forgetting.jsonl"), lines)
        before, after = (self._losses[name] for name in both)
        scale = math.fsum(before) / len(before)
        rises = [(later - earlier) / scale for earlier, later in zip(before, after, strict=True)]
        return unbounded_estimate(spread(rises, range(len(rises)), [("", None)] * len(rises)))

    def _on_quiz(self, both: dict[str, Treatment]) -> Estimate | None:
        for name, treatment in both.items():
            if name not in self._answers:
                quiz = self.ctx.child(f"unrelated_{name}", {}, base=treatment.applied_to(self._quiz, name))
                self._answers[name] = entry = Entry(quiz, {"remedy": name})
                if entry.mark:
                    self.run.fall_short(f"The unrelated questions under {entry.label}: {entry.run.problem}")
        for difference in compare([self._answers[name] for name in both]).main:
            return difference.contrast.estimate
        return None


def located(setting: str, bundled: str) -> Path:
    return GENERAL / bundled if setting == "sample" else paths.user_path(setting)


def read_passages(path: Path, setting: str = "forgetting.text") -> list[tuple[str, str]]:
    """Reads one passage from each line, split into its opening words and the rest."""
    lines = [words for line in read_text(path).splitlines() if len(words := line.split()) > OPENING_WORDS]
    require(lines, f"{setting}: {path} has no line of more than {OPENING_WORDS} words.")
    require(len(lines) <= MOST_PASSAGES, f"{setting}: {path} has more than {MOST_PASSAGES:,} passages.")
    return [(" ".join(words[:OPENING_WORDS]), " ".join(words[OPENING_WORDS:MOST_WORDS])) for words in lines]
