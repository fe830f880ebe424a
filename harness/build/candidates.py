"""Candidate items, and the steps that the three tasks share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from string import ascii_uppercase

from harness.build.asker import Ask, ItemWriter
from harness.build.ledger import Ledger, demand
from harness.build.similarity import pruned, similarities
from harness.build.text import capitalised, closed, folded, replaced, usable
from harness.data.terms import find_term, spellings, word_count
from harness.records import Sense
from harness.serial import digest, seeded

WRONG_OPTIONS = 3
_FEWEST_OTHER_WORDS = 3
# By task: the kinds of item, and the share of each. "Pick the term" must do no better in COST than chance.
SHARES = {
    "coma": {"cause": 0.5, "effect": 0.5},
    "cost": {"term": 0.25, "related": 0.75},
    "csj": {"true": 0.5, "false": 0.5},
}


@dataclass(frozen=True, kw_only=True)
class Candidate:
    task: str
    kind: str
    sense: Sense
    question: str
    answer: str = ""  # the right option
    wrong: tuple[str, ...] = ()  # wrong options to choose from, the most varied first
    required: tuple[str, ...] = ()  # wrong options that must be offered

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
    """The generator sees the meaning and all options, and names those that fit. Any but the answer then go."""
    asks = [_which_fit(candidate, writer.ctx.config["seed"]) for candidate in candidates]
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
    )


def _named(options: dict[str, str], letters: list[str]) -> frozenset[str]:
    demand(all(letter.upper() in options for letter in letters), "names a letter that no option has")
    return frozenset(options[letter.upper()] for letter in letters)
