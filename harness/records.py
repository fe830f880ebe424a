"""The plain records that pass between the parts: item → request → reply → episode → verdict → row."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Generic, Literal, TypedDict, TypeVar

from harness.config import Settings
from harness.report import Report

EARLIER = "earlier"  # in a run's folder: what the run would have overwritten
FAILURE_NOTE = "failed.txt"  # in a run's folder: a later command with this out= failed, and left the run in place
SERVED_BY = "served_by"  # in a reply's details: the version of the model that the server named
REPLAYED = "replayed"  # in a model's record: it used an earlier command's replies, and may have changed since
CHAT = "earlier_messages"  # in an item's fields: what stands before the question, if the data holds a chat
AXES = ("task", "prompt", "model", "judge", "penalty")
SECOND_MODELS = ("grader", "provider", "teacher", "guesser")

T = TypeVar("T")
Config = dict[str, Any]
AnswerMode = Literal["generate", "letter", "likelihood"]


class Message(TypedDict):
    role: str
    content: str


class Form(StrEnum):
    """The shape of an answer, which decides the prompts, judges and penalties that fit a task."""

    CHOICE = "multiple-choice"
    TRUTH = "true/false"
    OPEN = "open-answer"
    DIALOGUE = "dialogue"


class Status(StrEnum):
    OK = "ok"
    # The model is at fault, so these are scored as not correct.
    ABSTAINED = "abstained"
    UNPARSED = "unparsed"
    REFUSED = "refused"
    CUT_OFF = "cut_off"
    # The model is not at fault, so these are left out of the score.
    ERROR = "error"
    JUDGE_FAILURE = "judge_failure"


UNREADABLE = (Status.UNPARSED, Status.CUT_OFF, Status.REFUSED)  # wrong, but no sign of what the model knows
# The metric that counts each status.
STATUS_COUNTS = {
    Status.ERROR: "errors",
    Status.UNPARSED: "unparsed",
    Status.REFUSED: "refused",
    Status.CUT_OFF: "cut_off",
    Status.ABSTAINED: "abstained",
    Status.JUDGE_FAILURE: "judge_failures",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Item:
    id: str
    form: Form
    kind: str  # the section of the wording that phrases it
    question: str
    gold: Any  # a label, a boolean, or whatever the task's judges expect
    options: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # one per option
    fields: Mapping[str, Any] = field(default_factory=dict)  # further variables for templates
    template: int = 0
    shots: tuple["Item", ...] = ()  # worked examples from the data; else the wording's are used
    cluster: str = ""  # items that share one are not independent draws; empty means the id
    part: str = ""  # the overall score is the unweighted mean over parts
    groups: Mapping[str, str] = field(default_factory=dict)  # breakdown → this item's group
    recorded: "Reply | None" = None  # the reply, when the data file already holds it
    draw: int = 0  # counts the epochs from 0

    @property
    def golds(self) -> tuple[str, ...]:
        """An open question's accepted answers, whether `gold` holds one or several."""
        return as_golds(self.gold)


def as_golds(gold: Any) -> tuple[str, ...]:
    return tuple(map(str, gold if isinstance(gold, list | tuple) else [gold]))


@dataclass(frozen=True)
class Sense:
    """An entry of a glossary."""

    term: str
    meaning: str
    type: str = ""
    count: int | None = None  # how often the term is used; None is unknown
    # As in "service level (SL)", where a benchmark's items have the term without its abbreviation.
    with_abbreviation: str = field(default="", compare=False, repr=False)
    avoid: tuple[str, ...] = field(default=(), compare=False, repr=False)  # its outdated or forbidden names


@dataclass(kw_only=True)
class Dataset:
    items: Sequence[Item]
    description: str
    files: dict[str, str] = field(default_factory=dict)  # name → SHA-256
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # are added to the run's metrics
    axes: dict[str, str] = field(default_factory=dict)  # labels that the data gives the run, such as its edition

    @property
    def examined(self) -> Sequence[Item]:
        """The items to check before a run. Of items that are generated on demand, only the first is checked."""
        return self.items if isinstance(self.items, list) else [self.items[0]]


@dataclass(frozen=True, kw_only=True, slots=True)
class Request:
    messages: tuple[Message, ...]
    candidates: tuple[str, ...] = ()  # if given, score these replies instead of generating one
    temperature: float | None = None  # overrides the model's
    draw: int = 0  # tells repeats and further attempts apart
    # Hints, which cannot change the reply and so stay out of the store's key.
    item_id: str = field(default="", compare=False)
    shared_messages: int = field(default=0, compare=False)  # how many leading messages other requests share
    # A JSON schema for the reply, also outside the key. Not every model enforces it, so the caller checks the reply.
    schema: Mapping[str, Any] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, text: str, **options: Any) -> "Request":
        """A request of one message from the user."""
        return cls(messages=(Message(role="user", content=text),), **options)


@dataclass(frozen=True, kw_only=True, slots=True)
class Reply:
    text: str = ""
    status: Status = Status.OK
    logprobs: tuple[float, ...] = ()  # one sum per candidate
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str = ""
    messages: tuple[Message, ...] = ()  # what was sent, if the model had to change the request's
    flags: tuple[str, ...] = ()  # each is counted in the metrics, as `truncated` is
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, slots=True)
class Episode:
    """One item played: a single call, or a dialogue with its last reply."""

    messages: tuple[Message, ...]
    reply: Reply
    labels: tuple[str, ...] = ()  # as the prompt offered them
    may_abstain: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    correct: bool | None  # None when it could not be judged
    answer: Any = None
    status: Status = Status.OK
    error: str = ""
    flags: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, slots=True)
class Row:
    """A line of samples.jsonl."""

    id: str
    question: str
    options: Sequence[str]
    messages: Sequence[Message]
    reply: str
    answer: Any
    gold: Any
    status: Status
    correct: bool | None
    score: float | None
    values: Mapping[str, float]  # this row's value for each of the task's measures
    cluster: str
    part: str
    groups: Mapping[str, str]
    flags: Sequence[str] = ()
    error: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    labels: Sequence[str] = ()  # one per option
    term: str = ""  # the term that the item is about, if it names one

    @property
    def right_probability(self) -> float | None:
        """The right answer's share of the probability that all answers hold; 0 if none could be read."""
        logprobs = self.details.get("logprobs")
        if self.correct is None or not isinstance(logprobs, dict):
            return 0.0 if self.status in UNREADABLE else None
        right = list(logprobs)[not self.gold] if isinstance(self.gold, bool) else self.gold  # true comes first
        if right not in list(logprobs):
            return None
        top = max(logprobs.values())
        return math.exp(logprobs[right] - top) / sum(math.exp(logprob - top) for logprob in logprobs.values())


@dataclass(frozen=True, slots=True)
class Measure:
    """A metric that is a mean over rows, and so has an interval and can be compared by item."""

    name: str
    bounds: tuple[float, float] | None = (0.0, 1.0)  # None for a quantity that is not a rate
    balances: str = ""  # if set: that measure, with true and false items weighted equally
    lower_is_better: bool = False

    def of(self, row: Row) -> float | None:
        if self.name == "score":
            return row.score
        worked_out = row.right_probability if self.name == RIGHT_PROBABILITY.name else None
        return row.values.get(self.balances or self.name, worked_out)


RIGHT_PROBABILITY = Measure("right_probability")


class State(StrEnum):
    RUNNING = "running"
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    FAILED = "failed"


class Decision(StrEnum):
    """The result of one check of a gate, from the gravest to the best."""

    WORSE = "worse"
    INCOMPLETE = "incomplete"
    UNSURE = "cannot tell"
    PASSED = "passed"


@dataclass(frozen=True)
class Check:
    name: str
    decision: Decision
    text: str
    run: "Run | None" = None  # for listing the questions that it missed
    baseline: "Run | None" = None


class _Extra(Generic[T]):
    """An entry of a run's `extras`, as an attribute with a type. Assign to change it."""

    def __init__(self, key: str, absent: Callable[[], T]) -> None:
        self._key, self._absent = key, absent

    def __get__(self, run: "Run | None", kind: type | None = None) -> T:
        return run.extras[self._key] if run and self._key in run.extras else self._absent()

    def __set__(self, run: "Run", value: T) -> None:
        run.extras[self._key] = value


@dataclass(kw_only=True)
class Run:
    """A run's folder in memory. Every field but folder, config, metrics and rows is saved in run.json."""

    folder: Path
    config: Config
    id: str
    recipe: str
    started: str
    parent: str = ""  # the id of the sweep or recipe that this run belongs to
    position: int = 0  # among the parent's runs, which as jobs may start in any order
    state: State = State.RUNNING
    problem: str = ""  # why the run is not complete
    seconds: float = 0.0
    axes: dict[str, str] = field(default_factory=dict)
    data: str = ""
    data_hashes: dict[str, str] = field(default_factory=dict)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)  # by role
    libraries: dict[str, str] = field(default_factory=dict)
    measures: list[Measure] = field(default_factory=list)  # the first is the headline
    breakdowns: dict[str, dict[str, str]] = field(default_factory=dict)  # breakdown → group → metric prefix
    notes: list[str] = field(default_factory=list)  # a report.Note has a severity
    extras: dict[str, Any] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)  # files and folders beyond those of every run
    metrics: dict[str, float] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)  # without messages, which stay on disk

    # A task sets these to describe its scores.
    group_names = _Extra[Mapping[str, Mapping[str, str]]]("group_names", dict)  # breakdown → group → a fuller name
    interval_levels = _Extra[Mapping[str, str]]("interval_levels", dict)  # by breakdown, where it is not 95%
    stopped_early = _Extra[bool]("stopped_early", bool)  # it stopped on its own results, so no paired test is valid
    fixed_terms = _Extra[bool]("fixed_terms", bool)  # its terms are the whole glossary, and not a sample
    one_label_expected = _Extra[bool]("one_label_expected", bool)  # as from a model that cannot know the answers
    best_rules = _Extra[Mapping[str, str]]("best_rules", dict)  # by part: the best rule that needs no model
    vocabulary = _Extra[Mapping[str, str]]("vocabulary", dict)  # a name in the report → what it stands for
    # The command sets these.
    drift = _Extra[Sequence[str]]("drift", tuple)  # how a gate should take a changed glossary, and what changed
    row_count = _Extra[int]("rows", int)  # in samples.jsonl, so that a file that has lost some is noticed
    swept = _Extra[Sequence[str]]("swept", list)  # the keys that a sweep varies
    cell = _Extra[Mapping[str, str]]("cell", dict)  # their values for this run, as they were typed
    said = _Extra[Sequence[str]]("said", list)  # the finding of its report
    best = _Extra[Mapping[str, float]]("best", dict)  # the figures of a comparison's highest run
    cells = _Extra[int]("cells", int)  # of a sweep
    jobs = _Extra[int]("jobs", int)  # how many of them have a process of their own
    merged_from = _Extra[Sequence[str]]("shards", list)  # the ids of its shards
    tracked_instead = _Extra[Sequence[str]]("tracked", list)  # folders that MLflow gets in place of this one
    subjects = _Extra[Sequence[str]]("subjects", list)  # the folders of the runs that it compares, the baseline first
    is_control = _Extra[bool]("aside", bool)  # a recipe's control run, which is left out of comparisons
    gate = _Extra[str]("gate", str)  # the verdict of the command's gate, if it has one
    plan = _Extra[Mapping[str, Mapping[str, float]]]("dry_run", dict)  # of a dry run: role → figures
    clean_folder = _Extra[str]("clean_folder", str)  # where an export of reviews went

    @property
    def settings(self) -> Settings:
        return Settings.of(self.config)

    @property
    def report(self) -> Report:
        return Report.restored(self.extras)

    @report.setter
    def report(self, report: Report) -> None:
        self.extras |= {key: saved for key, saved in report.saved().items() if saved or key in self.extras}

    @property
    def checks(self) -> list[Check]:
        return [Check(name, Decision(decision), text) for name, decision, text in self.extras.get("checks", ())]

    def add_check(self, name: str, decision: Decision, text: str) -> None:
        """Gives the command a gate of the task's or the recipe's own. Unless it passes, the exit status is 3."""
        self.extras.setdefault("checks", []).append([name, decision, text])

    @property
    def is_shard(self) -> bool:
        return self.settings.shard is not None

    @property
    def is_cell(self) -> bool:
        """Whether this run is directly inside a sweep."""
        return "cell" in self.extras

    def output(self, name: str) -> Path:
        """Where to write a further file or folder, which then counts as part of the run."""
        if name not in self.outputs:
            self.outputs.append(name)
            if (self.folder / name).exists():  # the file is not from this run, so it is backed up
                backup = self.folder / EARLIER / f"before_{self.id[:6]}" / name
                backup.parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).replace(backup)
        return self.folder / name

    def fall_short(self, problem: str) -> None:
        """Mark the run as incomplete, for this reason."""
        self.state = State.INCOMPLETE
        self.problem = f"{self.problem}\n{problem}".strip()

    def fall_short_unless_complete(self, name: str, part: "Run") -> None:
        if part.state is not State.COMPLETE:
            self.fall_short(f"{name} is not complete: {part.problem}")
