"""A question's context: which sentences matter most, and how the kept ones are laid out."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest
from random import Random
from typing import NamedTuple

from harness.tasks.quacer.evidence import Corpus, Evidence, Sentence
from harness.tasks.quacer.graph.graph import Edge
from harness.tasks.quacer.questions import Question
from harness.tasks.quacer.text import mentions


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
        blocks = defaultdict(list)
        for passage in sorted(self.passages[:kept]):
            blocks[passage.block, passage.title].append(passage.text)
        return [(title, " ".join(texts)) for (_, title), texts in blocks.items()]


def context_of(question: Question, corpus: Corpus, characters: int, shuffler: Random | None) -> Context:
    """The required evidence is kept even if it alone has more than `characters`."""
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
    for sentence in _in_turns([hop.required for hop in hops]):
        place(sentence, as_evidence=True)
    for branch in evidence((question.distractor,) if question.distractor else ()):
        for sentence in branch.required:
            place(sentence, block=-1, as_evidence=True)
    required = len(placed)
    links = frozenset(place(sentence, as_evidence=True) for sentence in _in_turns([hop.matches for hop in hops]))
    for group in (
        [option.required for option in options],
        [hop.support for hop in hops],
        [option.matches + option.support for option in options],
        [corpus.text(id) for id in entities],
    ):
        for sentence in _in_turns(group):
            place(sentence)

    kept: list[Passage] = []
    for passage in placed.values():
        if len(kept) < required or len(passage.text) < characters:
            kept.append(passage)
            characters -= len(passage.text) + 1
    return Context(tuple(kept), required, links)


def _in_turns(lists: list[tuple[Sentence, ...]]) -> list[Sentence]:
    """One from each list in turn, so that a short context favours no hop and no option."""
    return [sentence for turn in zip_longest(*lists) for sentence in turn if sentence]
