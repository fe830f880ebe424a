"""The texts and questions that are distilled on. They come from the glossary and from sentences, never from items."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from string import ascii_uppercase
from typing import Any

import regex

from harness.adapt.lora.rows import TrainingRow, swapped
from harness.adapt.lora.sentences import Sentence
from harness.adapt.remedy import RemedyInput
from harness.data.replies import final_answer, plain
from harness.data.terms import find_term
from harness.records import Message, Reply, Request, Sense, Status
from harness.serial import seeded
from harness.tasks.items import term_key
from harness.templating import render

UNRELATED = "unrelated"
_OPTIONS = 4
_RIVAL_DRAWS = 20  # tries at finding senses that are really wrong for this term
_KEYWORDS = 2  # to an option: so few that rows seldom repeat, and the model cannot learn a meaning as one string
_TOO_COMMON = 5.5  # for a keyword, on the Zipf scale: "that" and "people", but not "money"


@dataclass(frozen=True)
class Example(TrainingRow):
    told: str = ""  # what the teacher reads before the prompt
    sentence: str = ""  # the one that it is built on, if any

    @property
    def for_teacher(self) -> tuple[Message, ...]:
        return (Message(role="user", content=f"{self.told}\n\n{self.prompt}".strip()),)


def sentence_requests(wording: Mapping[str, Any], senses: Sequence[Sense], count: int) -> list[Request]:
    """One sentence a call, since a small model cannot keep to a list. Each call gets a cue of its own."""
    return [
        Request.of(
            render(wording["write"], term=s.term, meaning=s.meaning, cue=cue),
            temperature=0.8,
            draw=number // len(wording["cues"]),
            item_id=s.term,
        )
        for s in senses
        for number, cue in enumerate(_dealt(wording["cues"], count, seeded("cues", s.term, s.meaning)))
    ]


def sentence_in(reply: Reply, sense: Sense) -> Sentence:
    lines = [plain(line, sense.term) for line in final_answer(reply.text).split("\n")]
    # A line that ends in a colon only announces the sentence.
    found = next((line for line in lines if find_term(sense.term, line) and not line.endswith(":")), reply.text)
    fate = "cut_off" if reply.status is Status.CUT_OFF and found == lines[-1] else ""
    return Sentence(sense.term, found, sense.meaning, "refused" if reply.status is Status.REFUSED else fate)


def examples(
    wording: Mapping[str, Any],
    counts: Mapping[str, int],
    senses: Sequence[Sense],
    usable: Sequence[Sentence],
    seed: int,
) -> Iterator[Example]:
    """So many of each kind for each sense. A kind is skipped where its sentence or its rivals are lacking."""
    meanings, sentences = defaultdict(list), defaultdict(list)
    for sense in senses:
        meanings[sense.term].append(sense.meaning)
    for sentence in usable:
        sentences[sentence.term].append(sentence)
    for sense in senses:
        term, draw = sense.term, seeded(seed, "distill", sense.term, sense.meaning)
        usable = [sentence for sentence in sentences[term] if sentence.meaning in ("", sense.meaning)]
        for kind, count in counts.items():
            section = wording["rows"][kind]
            needs = set(section.get("needs", ()))
            if "sentence" in needs and not usable:
                continue
            chosen = _dealt(usable if "sentence" in needs else [Sentence(term, "", sense.meaning)], count, draw)
            for number, (prompt, sentence) in enumerate(
                zip(_dealt(section["prompts"], count, draw), chosen, strict=True)
            ):
                # A file does not say which sense a sentence uses.
                meaning = sentence.meaning or "; ".join(meanings[term])
                drawn = dict.fromkeys(draw.choices(senses, k=_RIVAL_DRAWS))
                rivals = [rival for rival in drawn if rival.meaning not in meanings[term]][: _OPTIONS - 1]
                foreign = [other for rival in rivals for other in sentences[rival.term]]
                if ("rivals" in needs and not rivals) or ("misuse" in needs and not foreign):
                    continue
                offered = [meaning, *(rival.meaning for rival in rivals)]
                if "keywords" in needs:
                    offered = [_keywords(sense, "", draw), *(_keywords(rival, meaning, draw) for rival in rivals)]
                options = draw.sample(offered, len(offered))
                variables = {
                    "term": term,
                    "meaning": meaning,
                    "sentence": sentence.text,
                    "options": list(zip(ascii_uppercase, options, strict=False)),
                    "label": ascii_uppercase[options.index(offered[0])],
                    "rival": rivals[0].meaning if rivals else "",
                    "misuse": swapped(draw.choice(foreign), term) if foreign else "",
                    "right": number % 2 == 0,  # so that neither answer pays by itself
                }
                parts = (prompt + section.get("ending", ""), section.get("answer", ""), wording["told"])
                asked, answer, told = (render(part, **variables) for part in parts)
                yield Example(kind, term, asked, answer, told, sentence.text)


def _keywords(sense: Sense, avoided: str, draw: Random) -> str:
    """A few words of the meaning, drawn anew for each row. The term's own words would give the answer away."""
    import wordfreq

    words, taken = (regex.findall(r"\w{3,}", text.lower()) for text in (sense.meaning, f"{sense.term} {avoided}"))
    telling = [w for w in dict.fromkeys(words) if w not in taken and wordfreq.zipf_frequency(w, "en") < _TOO_COMMON]
    return ", ".join(draw.sample(telling, min(_KEYWORDS, len(telling)))) or sense.meaning


def answer_requests(rows: Sequence[Example]) -> dict[int, Request]:
    """For each row whose kind has no answer in the wording. The writer reads the meaning, as the teacher does."""
    requests, asked = {}, Counter[tuple[str, str]]()
    for number, row in enumerate(rows):
        if not row.completion:
            draw = asked[row.told, row.prompt]
            requests[number] = Request(messages=row.for_teacher, temperature=1.0, draw=draw, item_id=row.term)
            asked[row.told, row.prompt] += 1
    return requests


def unrelated(wording: Mapping[str, Any], passages: Sequence[tuple[str, str]], count: int, seed: int) -> list[Example]:
    """The teacher is told nothing here, so the student is held to what it was."""
    return [
        Example(UNRELATED, "", render(wording["unrelated"], opening=opening), f"{opening} {rest}")
        for opening, rest in _dealt(passages, count, seeded(seed, UNRELATED))
    ]


def paraphrases(lesson: RemedyInput, texts: Sequence[Sentence], embedder: str, most: float) -> list[bool]:
    """Whether each text says much the same as a question on its term. The term itself is masked in both."""
    asked = defaultdict(list)
    for term in dict.fromkeys(text.term for text in texts):
        about = (q for q in lesson.questions if term_key(q.term) == term_key(term) or find_term(term, q.text))
        asked[term] = [_masked(term, question.text) for question in about]
    masked_texts = [_masked(text.term, text.text) if asked[text.term] else "" for text in texts]
    distinct = list(
        dict.fromkeys([*masked_texts, *(question for questions in asked.values() for question in questions)])
    )
    vectors = dict(zip(distinct, lesson.ctx.embed(embedder, distinct), strict=True))
    return [
        any(vectors[masked] @ vectors[question] >= most for question in asked[text.term])
        for text, masked in zip(texts, masked_texts, strict=True)
    ]


def without_paraphrases(
    lesson: RemedyInput, sentences: Sequence[Sentence], embedder: str, most: float
) -> list[Sentence]:
    close = paraphrases(lesson, sentences, embedder, most)
    return [replace(s, fate=s.fate or "paraphrase" * same) for s, same in zip(sentences, close, strict=True)]


def _masked(term: str, text: str) -> str:
    return f"{text[: span[0]]}_{text[span[1] :]}" if (span := find_term(term, text)) else text


def _dealt(choices: Sequence[Any], count: int, draw: Random) -> list[Any]:
    """In a random order, and each once before any comes again."""
    shuffled = draw.sample(choices, len(choices))
    return [shuffled[number % len(shuffled)] for number in range(count)]
