"""The run's items, each drawn when it is needed, and its context fitted to a model's window when it is played."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest
from random import Random
from typing import Any, Literal, NamedTuple

from harness.records import Form, Item
from harness.serial import seeded
from harness.tasks.items import group_by
from harness.tasks.quacer.graph.graph import Edge
from harness.tasks.quacer.questions import Corpus, Distribution, Evidence, Question, Sentence
from harness.tasks.quacer.text import mentions

Setting = Literal["vanilla", "shuffle", "distractor"]
BY_PIVOT, BY_HOPS = "pivot", "hops"


class Passage(NamedTuple):
    block: int
    position: int
    title: str
    text: str


@dataclass(frozen=True)
class Context:
    """Passages from the most needed to the least, so that a shorter context is a prefix of them."""

    passages: tuple[Passage, ...]
    required: int  # the first so many: the best evidence for each hop and for the distractor
    evidence: frozenset[Passage]  # every sentence that links the two ends of a hop

    def blocks(self, kept: int) -> list[tuple[str, str]]:
        """Each block's title and text, with its sentences in their own order."""
        blocks = group_by(sorted(self.passages[:kept]), lambda passage: (passage.block, passage.title))
        return [(title, " ".join(passage.text for passage in block)) for (_, title), block in blocks.items()]


def context_of(question: Question, corpus: Corpus, characters: int, shuffler: Random | None) -> Context:
    """Ranks a question's passages, up to `characters` in all. The required evidence is always kept."""
    entities = [question.path[0].head, *(edge.tail for edge in (*question.path, *question.options))]
    entities = list(dict.fromkeys(entities))
    places = list(range(len(entities) + 1))  # the last block is the distractor's evidence
    if shuffler:
        shuffler.shuffle(places)
    placed: dict[str | tuple[str, str], Passage] = {}

    def place(sentence: Sentence, block: int | None = None, as_evidence: bool = False) -> Passage:
        owner = corpus.graph.entity(sentence.owner)
        block = entities.index(owner.id) if block is None else block
        passage = Passage(places[block], sentence.position, owner.name, sentence.text)
        first = placed.setdefault(sentence.text, passage)
        # A sentence that texts share appears once. But "It lies in France" is evidence only under its own title.
        if as_evidence and first.title != owner.name and not mentions(sentence.folded, owner.keys):
            return placed.setdefault((owner.id, sentence.text), passage)
        return first

    def evidence(edges: tuple[Edge, ...]) -> list[Evidence]:
        return list(filter(None, map(corpus.evidence, edges)))

    hops, options = evidence(question.path), evidence(question.options)
    for sentence in _interleaved([hop.required for hop in hops]):
        place(sentence, as_evidence=True)
    for branch in evidence((question.distractor,) if question.distractor else ()):
        for sentence in branch.required:
            place(sentence, block=-1, as_evidence=True)
    required = len(placed)
    links = frozenset(place(sentence, as_evidence=True) for sentence in _interleaved([hop.matches for hop in hops]))
    for group in (
        [option.required for option in options],
        [hop.support for hop in hops],
        [option.matches + option.support for option in options],
        [corpus.text(id) for id in entities],
    ):
        for sentence in _interleaved(group):
            place(sentence)

    kept: list[Passage] = []
    for passage in placed.values():
        if len(kept) < required or len(passage.text) < characters:
            kept.append(passage)
            characters -= len(passage.text) + 1
    return Context(tuple(kept), required, links)


def _interleaved(lists: list[tuple[Sentence, ...]]) -> list[Sentence]:
    """Takes one from each list in turn, so that a short context favours no hop and no option."""
    return [sentence for turn in zip_longest(*lists) for sentence in turn if sentence]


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
