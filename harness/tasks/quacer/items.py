"""The run's items, each drawn when it is needed, and fitted to a model's window when it is played."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Literal

from harness.records import Form, Item
from harness.serial import seeded
from harness.tasks.quacer.context import Context, context_of
from harness.tasks.quacer.evidence import Corpus
from harness.tasks.quacer.questions import Distribution, Question

Setting = Literal["vanilla", "shuffle", "distractor"]
BY_PIVOT, BY_HOPS = "pivot", "hops"


@dataclass(kw_only=True)
class Draws(Sequence[Item]):
    corpus: Corpus
    distributions: Mapping[str, Distribution]
    counts: Mapping[str, int]  # by pivot
    setting: Setting
    form: Form
    context_chars: int
    seed: int

    def __post_init__(self) -> None:
        self._pivots = list(self.counts)
        self._starts = [0, *accumulate(self.counts.values())]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, position: Any) -> Any:
        position = range(len(self))[position]
        if isinstance(position, range):
            return [self[each] for each in position]
        number = bisect_right(self._starts, position) - 1
        return self._item(self._pivots[number], position - self._starts[number])

    def around(self, pivot: str) -> Iterator[Item]:
        return (self._item(pivot, index) for index in range(self.counts[pivot]))

    def _item(self, pivot: str, index: int) -> Item:
        rng = seeded(self.seed, "quacer", pivot, index)
        question = self.distributions[pivot].draw(rng)
        graph = self.corpus.graph
        context = context_of(question, self.corpus, self.context_chars, None if self.setting == "vanilla" else rng)
        options = tuple(graph.entity(edge.tail).name for edge in question.options)
        labels = tuple(str(number) for number in range(1, len(options) + 1))
        hops = len(question.path)
        item = Item(
            # Vanilla and shuffle ask the same questions, and can be compared by id. A distractor needs others.
            id=f"{pivot}:{index}{'d' if question.distractor else ''}",
            form=self.form,
            kind="quacer",
            question=" -> ".join([question.pivot_alias, *(f"({alias})" for alias in question.relation_aliases), "?"]),
            gold=labels[question.options.index(question.path[-1])],
            options=options,
            labels=labels,
            fields={
                "drawn": question,
                "index": index,
                "ranked": context,
                "blocks": context.blocks(len(context.passages)),
                "synonyms": self._synonyms(question),
            },
            groups={BY_PIVOT: pivot, BY_HOPS: f"{hops} hop{'s' * (hops > 1)}"},
        )
        if self.form is Form.CHOICE:
            return item
        aliases = list(graph.entity(question.path[-1].tail).aliases)
        return replace(item, kind="quacer_free_text", gold=aliases, options=(), labels=())

    def _synonyms(self, question: Question) -> list[tuple[str, str]]:
        """Each alias in the question that is not the usual name, with that name."""
        graph = self.corpus.graph
        names = [graph.entity(question.path[0].head).name, *(graph.relations[e.relation].name for e in question.path)]
        pairs = zip((question.pivot_alias, *question.relation_aliases), names, strict=True)
        return [(alias, name) for alias, name in dict.fromkeys(pairs) if alias != name]


def shortened(item: Item, kept: int) -> Item:
    return replace(item, fields={**item.fields, "blocks": item.fields["ranked"].blocks(kept)})


def passages_that_fit(item: Item, fits: Callable[[Item], bool]) -> int | None:
    """How much of the context to keep. None if the required evidence alone is too long."""
    context: Context = item.fields["ranked"]
    if fits(item):
        return len(context.passages)
    sizes = range(context.required, len(context.passages))
    fitting = bisect_left(sizes, True, key=lambda kept: not fits(shortened(item, kept)))
    return sizes[fitting - 1] if fitting else None
