"""Candidate items, and the steps that the three tasks share: plain text, related terms, likeness and filtering."""

import asyncio
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from string import ascii_uppercase

import numpy as np
import regex
from numpy.typing import NDArray

from harness.audit.rules import marks
from harness.build.asker import Ask, ItemWriter, Ledger, demand
from harness.data.replies import plain
from harness.data.terms import find_term, spellings, word_count
from harness.models.embeddings import HOSTED, Vectors
from harness.records import Sense
from harness.serial import digest, seeded

LONGEST_SENTENCE = 600
BLANK = "_"
_FULL_WIDTH = r"[\p{Han}\p{Hiragana}\p{Katakana}]"

Matrix = NDArray[np.float64]
_TRIGRAM_BUCKETS = 512


async def similarities(writer: ItemWriter, groups: Sequence[Sequence[str]], coma: bool = False) -> list[Matrix]:
    """For each group of texts, the cosines among them. With no embedder, those of their letter trigrams."""
    embedder, texts = writer.settings.embedder, [text for group in groups for text in group]
    name = (coma and embedder.coma) or embedder.name
    if name and writer.ctx.settings.dry_run and name.startswith(HOSTED):
        writer.simulating = True
    if name and not writer.simulating:
        # A hosted embedder runs an event loop of its own.
        vectors = await asyncio.to_thread(writer.ctx.embed, name, texts, "build.embedder", embedder.prices)
    else:
        vectors = _trigram_vectors(texts)
    ends = np.cumsum([len(group) for group in groups], dtype=int)
    # Rounded, so that the last bits of a sum decide nothing.
    return [(part @ part.T).astype(float).round(4) for part in np.split(vectors, ends)[:-1]]


Related = Mapping[Sense, Sequence[str]]
STAGE = "related terms"
MOST, FEWEST = 5, 3
_MOST_WORDS = 5

WRONG_OPTIONS = 3
_FEWEST_OTHER_WORDS = 3
# By task: the kinds of item, and the share of each. "Pick the term" must do no better in COST than chance.
SHARES = {
    "coma": {"cause": 0.5, "effect": 0.5},
    "cost": {"term": 0.25, "related": 0.75},
    "csj": {"true": 0.5, "false": 0.5},
}


def folded(text: str) -> str:
    """Drop case, spacing and punctuation, for comparing texts."""
    return regex.sub(r"[\s\p{P}]+", "", text.casefold()) or text


def usable(text: str, term: str) -> str:
    """Turn an entry into plain text, or raise Unusable."""
    demand(len(text) <= LONGEST_SENTENCE, "is too long")
    text = plain(text, term)
    spelling = spellings(term)[0]
    demand(not marks(text.replace(spelling, "term")), "has markup that cannot be removed")
    demand(regex.search(r"[\p{L}\p{N}]", text), "is empty")
    demand(not regex.search(r"[\p{Cc}\p{Cs}\ufffd]", text), "has broken characters")
    return text


def capitalised(text: str) -> str:
    """Capitalise the first word, unless it has a capital already, as `gRPC` does."""
    return text[0].upper() + text[1:] if text.split()[0].islower() else text


def closed(text: str) -> str:
    """Add a full stop if the text lacks one."""
    if regex.search(r"\p{STerm}[\"”’')»」]?$", text):
        return text
    return text.rstrip(",;:，、 ") + ("。" if regex.search(_FULL_WIDTH, text) else ".")


def replaced(sentence: str, term: str, substitute: str) -> str:
    span = find_term(term, sentence)
    return sentence[: span[0]] + substitute + sentence[span[1] :] if span else sentence


def pruned(cosines: Matrix, size: int, protected: Collection[int] = ()) -> list[int]:
    """Choose `size` varied texts, by dropping one of the most alike pair at a time. Returns their indices."""
    kept = list(range(len(cosines)))
    while len(kept) > max(size, len(protected)):
        nearest = {i: sorted((cosines[i, j] for j in kept if j != i), reverse=True)[:2] for i in kept}
        kept.remove(max((i for i in reversed(kept) if i not in protected), key=nearest.__getitem__))
    return kept


def _trigram_vectors(texts: Sequence[str]) -> Vectors:
    vectors = np.zeros((len(texts), _TRIGRAM_BUCKETS), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        padded = f" {text.casefold()} "
        for start in range(len(padded) - 2):
            vector[zlib.crc32(padded[start : start + 3].encode(errors="replace")) % _TRIGRAM_BUCKETS] += 1
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


async def related_terms(senses: Sequence[Sense], writer: ItemWriter) -> Related:
    """Get the words that wrong options are made from. A sense with too few is left out."""
    asks = [
        Ask(
            prompt=prompt,
            key="terms",
            sense=sense,
            read=partial(_read, sense),
            stand_ins=[digest(sense.meaning, prompt, number, length=8) for number in range(count)],
            role="guesser" if prompt == "lookalikes" else "model",
        )
        for sense in senses
        for prompt, count in writer.settings.stages.related.items()
        if count
    ]
    offered: dict[Sense, dict[str, str]] = {sense: {} for sense in senses}
    for ask, terms in zip(asks, await writer.collect(STAGE, asks), strict=True):
        offered[ask.sense] |= {folded(term): term for term in terms}
    groups = [[sense.meaning, *offered[sense].values()] for sense in senses]
    related = {}
    for sense, texts, cosines in zip(senses, groups, await similarities(writer, groups), strict=True):
        terms = [texts[index] for index in pruned(cosines, MOST + 1, protected=[0])[1:]]
        if len(terms) >= FEWEST:
            related[sense] = terms
        else:
            reason = f"has fewer than {FEWEST} related terms, so no COMA or COST item"
            writer.ledger.drop(STAGE, "terms", reason, sense.term, ", ".join(terms))
    return related


def _read(sense: Sense, entry: str) -> str:
    text = usable(entry, sense.term).rstrip(".。")
    demand(folded(text) not in ("none", "na") and not regex.search(r"[:：.。(|_]", text), "is not a term")
    demand(word_count(text) <= _MOST_WORDS, f"has more than {_MOST_WORDS} words")
    demand(not find_term(sense.term, text) and folded(text) != folded(sense.term), "holds the term itself")
    return spellings(text)[0]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    task: str
    kind: str
    sense: Sense
    question: str
    answer: str = ""  # the right option
    wrong: tuple[str, ...] = ()  # wrong options to choose from, the most varied first
    required: tuple[str, ...] = ()  # wrong options that must be offered
    set_id: str = ""  # of its counterbalanced set, which is kept or dropped as a whole
    choices: tuple[str, ...] = ()  # the options in the order that its set shares

    @property
    def options(self) -> tuple[str, ...]:
        return (self.answer, *self.required, *self.wrong) if self.answer else ()

    def drop(self, ledger: Ledger, stage: str, reason: str) -> None:
        text = " | ".join([self.question, *self.options])
        ledger.drop(f"{self.task.upper()} {stage}", "candidates", reason, self.sense.term, text)


def sentence_with(word: str, entry: str) -> str:
    """A plain sentence that uses the word once."""
    sentence = usable(entry, word)
    demand(find_term(word, sentence), "does not use the term")
    rest = replaced(sentence, word, " ")
    demand(not find_term(word, rest), "uses the term twice")
    demand(word_count(rest) >= _FEWEST_OTHER_WORDS, "is too short")
    demand(not sentence.endswith((":", "：")), "is not a sentence")
    return closed(sentence if sentence.startswith(spellings(word)[0]) else capitalised(sentence))


def stand_in_sentences(sense: Sense, kind: str, count: int) -> list[str]:
    tags = (digest(sense.meaning, kind, number, length=6) for number in range(count))
    return [
        f"This sentence on {spellings(sense.term)[0]} stands for one that is yet to be written ({t})." for t in tags
    ]


def entered(candidates: Iterable[Candidate], senses: Iterable[Sense], task: str, ledger: Ledger) -> list[Candidate]:
    """Counts what was written for these senses, and leaves out a question that is already there."""
    distinct: dict[str, Candidate] = {}
    for candidate in candidates:
        ledger.written[task] += 1
        if distinct.setdefault(folded(candidate.question.replace("_", "blank")), candidate) is not candidate:
            candidate.drop(ledger, "writing", "repeats another question")
    covered = {candidate.sense for candidate in distinct.values()}
    for sense in senses:
        if sense not in covered:
            ledger.drop(f"{task.upper()} writing", "terms", "got no usable sentence", sense.term, sense.meaning)
    return list(distinct.values())


async def choice_filter(task: str, candidates: Sequence[Candidate], writer: ItemWriter) -> list[Candidate]:
    """Have the generator name the options that fit, and remove the wrong ones among them."""
    asks = [_which_fit(candidate, writer.ctx.settings.seed) for candidate in candidates]
    kept = []
    for candidate, verdicts in zip(candidates, await writer.collect(f"{task.upper()} filter", asks), strict=True):
        fitting = verdicts[0] if verdicts else frozenset()
        wrong = tuple(option for option in candidate.wrong if option not in fitting)
        if not verdicts:
            candidate.drop(writer.ledger, "filter", "got no usable verdict")
        elif candidate.answer not in fitting:
            candidate.drop(writer.ledger, "filter", "has an answer that does not fit")
        elif fitting.intersection(candidate.required):
            candidate.drop(writer.ledger, "filter", "is fitted by the term too")
        elif len(wrong) + len(candidate.required) < WRONG_OPTIONS:
            candidate.drop(writer.ledger, "filter", "is fitted by too many options")
        else:
            kept.append(replace(candidate, wrong=wrong))
    matrices = await similarities(writer, [candidate.options for candidate in kept], coma=task == "coma")
    ordered = []
    for candidate, cosines in zip(kept, matrices, strict=True):
        varied = pruned(cosines, WRONG_OPTIONS + 1, protected=range(1 + len(candidate.required)))
        first = [candidate.options[index] for index in varied]
        ordered.append(replace(candidate, wrong=tuple(sorted(candidate.wrong, key=lambda o: o not in first))))
    return ordered


async def needing_the_term(candidates: Sequence[Candidate], writer: ItemWriter) -> list[Candidate]:
    """Drop the COST candidates that a model answers with no meaning, and with a made-up word for the term."""
    role, mask = writer.settings.masked_by, capitalised(writer.settings.prompts["mask"])
    if role is None:
        writer.ledger.notes.append("No model tried the COST items with the term masked, so many may not need the term.")
        return list(candidates)
    asks, kept = [], []
    for candidate in candidates:
        ask = _which_fit(candidate, writer.ctx.settings.seed)
        term = candidate.answer if candidate.kind == "term" else candidate.required[0]
        options = {letter: mask if option == term else option for letter, option in ask.variables["options"].items()}
        variables = {"question": candidate.question, "options": options}
        asks.append(replace(ask, prompt="masked", variables=variables, stand_ins=[frozenset()], role=role))
    for candidate, verdicts in zip(candidates, await writer.collect("COST masked", asks), strict=True):
        if not verdicts:
            candidate.drop(writer.ledger, "masked", "got no usable verdict")
        elif verdicts[0] == {candidate.answer}:
            candidate.drop(writer.ledger, "masked", "is answered without the term")
        else:
            kept.append(candidate)
    return kept


def _which_fit(candidate: Candidate, seed: int) -> Ask[frozenset[str]]:
    shuffled = seeded(seed, candidate.question, candidate.options).sample(candidate.options, len(candidate.options))
    options = dict(zip(ascii_uppercase, shuffled, strict=False))
    return Ask(
        prompt=f"{candidate.task}_filter",
        key="letters",
        sense=candidate.sense,
        variables={"question": candidate.question, "split": candidate.kind, "options": options},
        entries=lambda letters: [letters],
        read=partial(_named, options),
        stand_ins=[frozenset({candidate.answer})],
        joinable=True,
    )


def _named(options: dict[str, str], letters: list[str]) -> frozenset[str]:
    demand(all(letter.upper() in options for letter in letters), "names a letter that no option has")
    return frozenset(options[letter.upper()] for letter in letters)
