"""The contract of the five parts. A new kind of part is one subclass, named by `_target_` in YAML.

A constructor's parameters are the YAML's keys. It may also ask, by parameter name, for the run's
`seed`, `limit`, `data`, `year`, `wording`, `recorded`, `person` (true under model=human),
the model's `room` function, or a second model (`grader`, `provider`, `teacher`, `guesser`).
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Protocol, TypeVar

from harness.entry import Entry
from harness.money import Meter
from harness.records import (
    AnswerMode,
    Dataset,
    Episode,
    Form,
    Item,
    Measure,
    Message,
    Reply,
    Request,
    Row,
    Run,
    Sense,
    Status,
    Verdict,
)
from harness.report import TaskTable
from harness.serial import source_sha256

T = TypeVar("T")
# Plays these items with at most so many in flight (None: the default), and yields their rows in order.
Play = Callable[[Iterable[Item], int | None], AsyncGenerator[Row, None]]


class Batches(Protocol):
    async def fetch(self, requests: Mapping[str, Request]) -> None:
        """Puts the replies to these requests, which come by their keys, into the store."""


class Model(ABC):
    # Every setting is part of the reply store's key, except those listed here.
    operational: ClassVar[frozenset[str]] = frozenset()
    # False for a model whose replies must not be replayed from the store.
    storable: ClassVar[bool] = True
    # True for a model that changes all the time. Each command asks it afresh, unless it is given a `version`.
    is_application: ClassVar[bool] = False
    temperature: float | None = 0.0  # None: the server's choice, so perhaps random
    # The settings that decide what is loaded. A sweep varies them last, so that each model loads once.
    weight_settings: ClassVar[frozenset[str]] = frozenset({"name"})
    # Distributions whose versions the run's record should hold, beyond the usual ones.
    libraries: ClassVar[tuple[str, ...]] = ()
    # A model that has prices or retries sets this, and wraps each attempt at a call in `meter.attempt`.
    meter: Meter | None = None

    @abstractmethod
    async def reply(self, request: Request) -> Reply:
        """Answer one request. Many are awaited at once. A failed call is a reply with status ERROR."""

    def answer_modes(self) -> frozenset[AnswerMode]:
        return frozenset({"generate"})

    def fingerprint(self) -> dict[str, Any]:
        """Whatever can change a reply and is not a setting. By default, the hash of the class's source file."""
        return {"source": source} if (source := source_sha256(type(self))) else {}

    def fingerprints_weights(self) -> bool:
        """True if `fingerprint` covers all that answers, so that even a gate may reuse stored replies."""
        return False

    def room(self, messages: Sequence[Message]) -> int | None:
        """Tokens left in the window after these messages and the reply; None if that is not known."""
        return None

    def describe(self) -> dict[str, Any]:
        """How the model really ran, for the run's record."""
        return {}

    async def close(self) -> None:  # noqa: B027
        """Release connections when the run ends."""

    def batches(self, stored: Any, role: str) -> Batches | None:
        """Return a batch API, if the model has a `meter` and wants all requests in advance.

        `stored` is this model behind the reply store.
        """
        return None

    @classmethod  # noqa: B027
    def release(cls, keep: Sequence["Model"]) -> None:
        """Free what this class has loaded, unless one of these models needs it. Called between runs."""


class Prompt(ABC):
    forms: ClassVar[frozenset[Form]]
    answer: AnswerMode = "generate"

    @abstractmethod
    def request(self, item: Item, history: Sequence[Message] = ()) -> Request:
        """The request for an item; in a dialogue, for the turn after `history`."""

    def check(self, items: Sequence[Item]) -> None:  # noqa: B027
        """Raise UserError if these items cannot be phrased. Called before any model loads."""

    def episode(self, item: Item, request: Request, reply: Reply) -> Episode:
        return Episode(messages=reply.messages or request.messages, reply=reply, labels=item.labels)


class Judge(ABC):
    forms: ClassVar[frozenset[Form]]
    max_failure_share: float = 0.05  # more judge failures than this make the run incomplete
    reads_cut_off: ClassVar[bool] = False  # True if the opening of a long reply is enough to judge it

    @abstractmethod
    async def judge(self, item: Item, episode: Episode) -> Verdict:
        """Errors and refusals never reach a judge, and nor do cut-off replies unless it `reads_cut_off`."""

    def select(self, dataset: Dataset) -> Dataset:
        """The items that this judge can judge."""
        return dataset

    def conclude(self, run: Run) -> None:  # noqa: B027
        """Add metrics, notes or files of the judge's own to a finished run."""


class Penalty(ABC):
    forms: ClassVar[frozenset[Form]] = frozenset(Form)

    @abstractmethod
    def score(self, item: Item, episode: Episode, verdict: Verdict) -> float:
        """The score of a judged episode; 1 is the best."""

    def floor(self, item: Item) -> float:
        """What a plain wrong answer scores, so that an interval allows for one even if none was seen."""
        return 0.0


class Task(ABC):
    measures: Sequence[Measure] = (Measure("accuracy"),)
    # True if `load` depends on the settings alone and leaves nothing on the task, so that a recipe's runs can share
    # its items. A subclass has to say so again.
    shares_items: ClassVar[bool] = False

    @abstractmethod
    def forms(self) -> frozenset[Form]:
        """Which kinds of item the task has: choice, true/false, open answer or dialogue."""

    @abstractmethod
    def load(self) -> Dataset:
        """Read and check the items. Called before any model loads."""

    def divisible(self) -> bool:
        """False if which items are played depends on other items' results, so that shards cannot work."""
        return True

    def has_gate(self) -> bool:
        """True if `conclude` calls `run.add_check`, so that the run needs fresh replies."""
        return False

    def separate_runs(self) -> Sequence[Mapping[str, Any]]:
        """If the data holds several recorded runs: the task settings that pick out each."""
        return ()

    def glossary(self) -> list[Sense] | None:
        """The task's own list of terms, if it has one. By default a remedy learns the items' `term` and `meaning`."""
        return None

    def changed_glossary(self) -> list[Sense] | None:
        """The glossary that the items were written from, if its file has changed since."""
        return None

    async def play(self, item: Item, prompt: Prompt, model: Model) -> Episode:
        if item.recorded is not None:
            offered = bool(getattr(prompt, "abstain", False))  # a user's own prompt need not have this setting
            return Episode(messages=(), reply=item.recorded, labels=item.labels, may_abstain=offered)
        request = prompt.request(item)
        request = replace(request, item_id=item.id, draw=request.draw + item.draw)
        return prompt.episode(item, request, await model.reply(request))

    def conduct(self, items: Sequence[Item], play: Play) -> AsyncGenerator[Row, None]:
        """Yield the run's rows. A task that stops early overrides this, and stops reading from `play`."""
        return play(items, None)

    def values(self, item: Item, episode: Episode, verdict: Verdict) -> dict[str, float]:
        """One row's value for each measure. A measure that does not apply to the row is left out."""
        return {} if verdict.correct is None else {self.measures[0].name: float(verdict.correct)}

    def conclude(self, run: Run) -> None:  # noqa: B027
        """Add metrics, notes or files of the task's own to a finished run."""

    @staticmethod
    def comparison_tables(entries: Sequence[Entry]) -> Sequence[TaskTable]:
        """Tables for a comparison, from this task's runs in it. No task is built, since the runs may be stored ones."""
        return ()


def release_models(keep: Sequence[Model] = (), kind: type[Model] = Model) -> None:
    """Free the memory of every class of model, except what the models in `keep` need."""
    if isinstance(vars(kind).get("release"), classmethod):
        kind.release(keep)
    for subclass in kind.__subclasses__():
        release_models(keep, subclass)


async def ask_until(
    model: Model,
    request: Request,
    read: Callable[[Reply], T | None],
    again: Callable[[Request, Reply], Request],
    attempts: int,
) -> tuple[T | None, list[Reply]]:
    """Ask until `read` accepts a reply or a call fails. Returns what `read` made of it, and all the replies.

    `again` words the next attempt, which gets the next draw number so that the store tells it apart.
    """
    replies: list[Reply] = []
    for _ in range(attempts):
        if replies:
            request = replace(again(request, replies[-1]), draw=request.draw + 1)
        replies.append(reply := await model.reply(request))
        if reply.status is Status.ERROR:
            break
        if (value := read(reply)) is not None:
            return value, replies
    return None, replies
