"""Training rows: a prompt and its answer, as text and as the very tokens that evaluation feeds the model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from harness.adapt.lora.job import Tokens
from harness.adapt.lora.sentences import Sentence
from harness.adapt.lora.settings import Settings
from harness.data.invented import invented_words
from harness.data.terms import find_term, spellings
from harness.errors import require
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.records import Message, Sense
from harness.serial import seeded
from harness.templating import render

ANCHOR = "anchor"
_RIVAL_DRAWS = 20  # tries at finding another term's sense or sentence that is really wrong for this one


@dataclass(frozen=True)
class TrainingRow:
    kind: str  # its section of lora.wording
    term: str
    prompt: str
    completion: str

    @property
    def messages(self) -> tuple[Message, ...]:
        return (Message(role="user", content=self.prompt),)

    @property
    def for_teacher(self) -> tuple[Message, ...]:
        """The prompt under which the untrained network gives the target. Without one, the completion is the target."""
        return self.messages if self.kind == ANCHOR else ()


def sentence_row(settings: Settings, sentence: Sentence) -> TrainingRow:
    return _row(settings, "sentence", term=sentence.term, sentence=sentence.text)


def training_rows(settings: Settings, senses: Sequence[Sense], sentences: Sequence[Sentence]) -> list[TrainingRow]:
    """Made from these senses and sentences alone, so that nothing held out or untaught gets in."""
    rows = [sentence_row(settings, sentence) for sentence in sentences]
    kinds = ["definition"] if "definitions" in settings.extras else []
    kinds += ["meaning_question", "term_question"] if "questions" in settings.extras else []
    rows += [_row(settings, kind, term=sense.term, meaning=sense.meaning) for sense in senses for kind in kinds]
    return rows + (list(_uses(settings, senses, sentences)) if "uses" in settings.extras else [])


def _uses(settings: Settings, senses: Sequence[Sense], sentences: Sequence[Sentence]) -> Iterator[TrainingRow]:
    """Right and wrong come in pairs, so that neither answer pays by itself."""
    meanings, examples = defaultdict(list), defaultdict(list)
    for sense in senses:
        meanings[sense.term].append(sense.meaning)
    for sentence in sentences:
        examples[sentence.term].append(sentence)
    for term, its_meanings in meanings.items():
        draw = seeded(settings.seed, "uses", term)
        # A wrong use is wrong in every sense, so the answer gives them all.
        about = {"term": term, "meaning": "; ".join(its_meanings)}
        for meaning in its_meanings:
            rivals = (sense for sense in draw.choices(senses, k=_RIVAL_DRAWS) if sense.meaning not in its_meanings)
            if rival := next(rivals, None):
                yield _row(settings, "use_for_meaning", **about, offered=meaning, right=True)
                yield _row(settings, "use_for_meaning", **about, offered=rival.meaning, right=False)
        for right in draw.sample(examples[term], min(len(examples[term]), settings.uses_per_sense * len(its_meanings))):
            foreign = (
                s for s in draw.choices(sentences, k=_RIVAL_DRAWS) if set(its_meanings).isdisjoint(meanings[s.term])
            )
            if wrong := next(foreign, None):
                yield _row(settings, "use", **about, sentence=right.text, right=True)
                yield _row(settings, "use", **about, sentence=swapped(wrong, term), right=False)


def anchors(rows: Sequence[TrainingRow], share: float, glossary: Sequence[Sense], seed: int) -> list[TrainingRow]:
    """Rows with a made-up word in the term's place, on which the model is held to what it was.

    Without them it learns that any strange word has one of the taught meanings.
    """
    about_terms = [row for row in rows if row.term]
    chosen = islice(cycle(seeded(seed, ANCHOR).sample(about_terms, len(about_terms))), round(share * len(about_terms)))
    return [
        TrainingRow(ANCHOR, "", *(_renamed(text, row.term, word) for text in (row.prompt, row.completion)))
        for row, word in zip(chosen, cycle(invented_words(glossary, seed, ANCHOR)))
    ]


def _renamed(text: str, term: str, word: str) -> str:
    span = find_term(term, text)
    return text[: span[0]] + word + _renamed(text[span[1] :], term, word) if span else text


def swapped(sentence: Sentence, term: str) -> str:
    start, end = find_term(sentence.term, sentence.text) or (0, 0)
    return sentence.text[:start] + next(iter(spellings(term)), term) + sentence.text[end:]


def _row(settings: Settings, kind: str, **variables: Any) -> TrainingRow:
    prompt, answer = (render(settings.wording[kind][turn], **variables) for turn in ("prompt", "answer"))
    return TrainingRow(kind, variables["term"], prompt, answer)


def encode(
    model: LocalModel, rows: Sequence[TrainingRow], max_length: int, notes: list[str], key: str = "lora"
) -> list[Tokens]:
    """Each answer closes with the token that ends a turn, unless the row had to be cut."""
    config = weights.pretrained("AutoConfig", model.weights).get_text_config()
    limit = min(max_length, getattr(config, "max_position_embeddings", None) or max_length)
    ending, encoded, cut, lossy = model.chat.end_of_turn, [], 0, 0
    for row in rows:
        found = model.chat.encode(row.messages, [row.completion])
        require(
            not found.thinking,
            "This chat template opens a thought, which no answer can follow. Turn thinking off in model.chat_options.",
        )
        room, answer = limit - len(found.ids), [*found.candidates[0], *ending]
        require(
            room > 0 and answer,
            f"The prompt of a {row.kind} row on '{row.term}' has {len(found.ids)} tokens, which leaves no room for "
            f"its answer in {limit}. Raise {key}.max_length, or shorten the text.",
        )
        encoded.append((found.ids, answer[:room]))
        cut += len(answer) > room
        lossy += found.lost_text
    if cut:
        notes.append(f"{cut} of {len(rows)} training rows were cut at {limit} tokens ({key}.max_length).")
    if lossy:
        notes.append(f"{lossy} of {len(rows)} training rows hold text that the tokenizer cannot represent.")
    return encoded
