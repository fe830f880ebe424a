"""Sentences that use the terms, from a file or a teacher, and each one's fate: dropped, held out or trained on."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from time import monotonic

import regex

from harness import paths
from harness.adapt.lora.settings import Settings
from harness.adapt.remedy import Question, RemedyInput
from harness.data import replies
from harness.data.columns import BadCell, Columns, as_text
from harness.data.replies import plain, tidy
from harness.data.tables import column_key, read_table
from harness.data.terms import UNSPACED, find_term
from harness.errors import UserError, require
from harness.records import Reply, Request, Sense, Status
from harness.runs.cache import cache_folder
from harness.runs.context import Context
from harness.serial import digest, write_json, write_jsonl
from harness.tasks.items import group_by, term_key
from harness.templating import render

BUNDLED = paths.DATA / "samples" / "newterm" / "sentences.jsonl"
MAX_SENTENCES, MAX_CHARACTERS = 200_000, 1_000
_COLUMNS = {"term": ("term", "word", "phrase"), "sentence": ("sentence", "sentences", "example", "text")}
_NUMBERED = re.compile(r"[\s*]*+\d{1,3}[.)、．）](?!\d)(.*)")

TRAINED, HELD_OUT, UNTAUGHT, SPARE = "trained", "held_out", "untaught", "spare"
USED = {TRAINED: "trained on", HELD_OUT: "held out", UNTAUGHT: "held out, of untaught terms", SPARE: "not needed"}
DROPPED = {
    "no_term": "without the term",
    "length": "too short or too long",
    "duplicate": "duplicates",
    "overlap": "too close to a benchmark question",
    "cut_off": "cut off",
    "no_list": "replies without a numbered list",
    "refused": "refusals",
}
DUPLICATE_OVERLAP = 0.8
_TELLING_PAIRS = 3  # fewer shared pairs, such as those of "it was a", happen by chance
_SHORTEST = 2  # words besides the term
# In a script without spaces, each character counts as a word.
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]|[\w--[_{UNSPACED}]]+")

Words = tuple[str, ...]


@dataclass(frozen=True)
class Sentence:
    term: str
    text: str
    meaning: str = ""  # empty if it is not known which sense is used
    fate: str = ""  # what it is used for, or why it is dropped; empty until that is decided


def sentence_file(named: str | None, lesson: RemedyInput) -> Path | None:
    config = lesson.run.config
    if named is not None:
        return paths.user_path(named)
    return BUNDLED if config["data"] == "sample" and not (config["teacher"] or config.get("glossary")) else None


def read_sentences(path: Path, glossary: Sequence[Sense], notes: list[str]) -> list[Sentence]:
    """The file's sentences about these terms, each under the glossary's spelling of its term."""
    table = read_table(path, [name for names in _COLUMNS.values() for name in names])
    require(table.records, f"{table.name} holds no sentences.")
    require(len(table.records) <= MAX_SENTENCES, f"{table.name} has more than the limit of {MAX_SENTENCES:,} rows.")
    columns = {}
    for role, names in _COLUMNS.items():
        fitting = [column for name in names for column in table.columns if column_key(column) == name]
        require(
            fitting,
            f"{table.name} has no column named {role}. {Columns(table, {}).listing()}\n"
            "Give it a header with the columns term and sentence, and one sentence per row.",
        )
        columns[role] = fitting[0]
    known = {_key(sense.term): sense.term for sense in glossary} | {sense.term: sense.term for sense in glossary}
    sentences, unknown = [], []
    for record in table.records:
        try:
            term, text = (_cell(record.fields.get(column), column) for column in columns.values())
        except BadCell as problem:
            raise UserError(f"{table.where(record)}: {problem}. Mend or delete the row.") from problem
        if spelling := known.get(term) or known.get(_key(term)):
            sentences.append(Sentence(spelling, text))
        else:
            unknown.append(f"'{term[:40]}' ({table.unit} {record.line})")
    notes += table.notes
    if unknown:
        notes.append(f"{table.name}: {len(unknown)} rows were skipped, as the glossary lacks their term: {unknown[0]}.")
    return sentences


def teacher_requests(ctx: Context, settings: Settings, senses: Sequence[Sense]) -> tuple[Context, list[Request]]:
    """With a context in which the teacher may write that much."""
    count = settings.per_sense + settings.held_out
    teacher = dict(ctx.settings.teacher or {})
    if teacher.get("max_tokens"):
        teacher["max_tokens"] = max(teacher["max_tokens"], count * settings.tokens_per_sentence)
    asked = [render(settings.wording["teacher"], term=s.term, meaning=s.meaning, count=count) for s in senses]
    requests = [Request.of(text, item_id=sense.term) for sense, text in zip(senses, asked, strict=True)]
    return ctx.changed({"teacher": teacher}), requests


def ask_teacher(ctx: Context, settings: Settings, senses: Sequence[Sense]) -> tuple[list[Sentence], dict[Sense, float]]:
    """The sentences, and the seconds that each sense took when the teacher was really asked."""
    count, (asking, requests) = settings.per_sense + settings.held_out, teacher_requests(ctx, settings, senses)
    replies, seconds = timed(asking, "teacher", requests, "Writing sentences")
    sentences = [found for pair in zip(senses, replies, strict=True) for found in listed(*pair, count)]
    return sentences, dict(zip(senses, seconds, strict=True))


def listed(sense: Sense, reply: Reply, count: int) -> list[Sentence]:
    """The entries of a numbered list. A reply without any is kept as one dropped entry, to be counted and read."""
    lines = replies.final_answer(reply.text).split("\n")
    entries = {
        number: plain(found[1], sense.term) for number, line in enumerate(lines) if (found := _NUMBERED.match(line))
    }
    entries = {number: text for number, text in entries.items() if text}
    if reply.status is Status.REFUSED or not entries:
        fate = "refused" if reply.status is Status.REFUSED else "no_list"
        return [Sentence(sense.term, reply.text, sense.meaning, fate)]
    unfinished = len(lines) - 1 if reply.status is Status.CUT_OFF and not reply.text.endswith("\n") else None
    return [
        Sentence(sense.term, text, sense.meaning, "cut_off" if number == unfinished else "")
        for number, text in list(entries.items())[:count]
    ]


def _cell(value: object, column: str) -> str:
    text = tidy(as_text(value, column))
    if not text:
        raise BadCell(f"'{column}' is empty")
    if len(text) > MAX_CHARACTERS:
        raise BadCell(f"'{column}' is longer than the limit of {MAX_CHARACTERS:,} characters")
    return text


def _key(term: str) -> str:
    return term_key(tidy(term)).replace("’", "'")


def timed(ctx: Context, role: str, requests: Sequence[Request], label: str) -> tuple[list[Reply], list[float]]:
    """Stored replies come at once, so each prompt keeps its share of the time when it was first asked."""
    run, start = ctx.run, monotonic()
    answers, spent = ctx.ask(role, requests, label), monotonic() - start
    path = cache_folder("lora_teacher", [run.models[role].get("store")]) / "seconds.json"
    known: dict[str, float] = {}
    with suppress(OSError, ValueError, TypeError):
        known |= json.loads(path.read_bytes())
    keys = [digest(request.messages[-1]["content"], *[request.draw] * bool(request.draw)) for request in requests]
    fresh = [key for key in keys if key not in known or not run.settings.resume]
    known |= {key: spent / len(fresh) for key in fresh}
    write_json(path, known)
    return answers, [known[key] for key in keys]


class Texts:
    """Finds whether any of many texts is close to a given one."""

    def __init__(self, texts: Iterable[Words] = ()) -> None:
        self._sizes: dict[Words, int] = {}
        self._holders: dict[tuple[str, str], list[Words]] = defaultdict(list)
        for words in texts:
            self.add(words)

    def add(self, words: Words) -> None:
        if words not in self._sizes:
            pairs = set(pairwise(words))
            self._sizes[words] = len(pairs)
            for pair in pairs:
                self._holders[pair].append(words)

    def has_close(self, words: Words, overlap: float) -> bool:
        """Close: at least this share of the shorter text's pairs of adjacent words is in both."""
        pairs = set(pairwise(words))
        shared = Counter(holder for pair in pairs for holder in self._holders.get(pair, ()))
        return words in self._sizes or any(
            count >= max(_TELLING_PAIRS, overlap * min(len(pairs), self._sizes[holder]))
            for holder, count in shared.items()
        )


def context(term: str, text: str) -> Words:
    """The words around the term, so that a question with a blank equals its filled-in sentence."""
    start, end = find_term(term, text) or (0, 0)
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", f"{text[:start]} {text[end:]}").casefold()))


def drop_unusable(sentences: Iterable[Sentence], questions: Sequence[Question], max_overlap: float) -> list[Sentence]:
    """The same sentences, with a fate on those that are dropped."""
    asked = Texts(context(question.term, question.text) for question in questions)
    kept: dict[str, Texts] = defaultdict(Texts)

    @cache
    def holding(term: str) -> Texts:
        """A question that names no term still has this one in it, which must be left out as in the sentence."""
        return Texts(context(term, q.text) for q in questions if not q.term and find_term(term, q.text))

    def flaw(sentence: Sentence) -> str:
        if find_term(sentence.term, sentence.text) is None:
            return "no_term"
        words = context(sentence.term, sentence.text)
        if len(words) < _SHORTEST or len(sentence.text) > MAX_CHARACTERS:
            return "length"
        if asked.has_close(words, max_overlap) or holding(sentence.term).has_close(words, max_overlap):
            return "overlap"
        if kept[sentence.term].has_close(words, DUPLICATE_OVERLAP):
            return "duplicate"
        kept[sentence.term].add(words)
        return ""

    return [replace(sentence, fate=sentence.fate or flaw(sentence)) for sentence in sentences]


def divide(sentences: Sequence[Sentence], taught: Collection[str], held_out: int, seed: int) -> list[Sentence]:
    """Gives the remaining sentences their use. A taught sense keeps at least half of its own to train on."""
    undecided = [sentence for sentence in sentences if not sentence.fate]
    by_sense = group_by(undecided, lambda sentence: (sentence.term, sentence.meaning))
    fates = {}
    for (term, _), of_sense in by_sense.items():
        measured, rest = (HELD_OUT, TRAINED) if term in taught else (UNTAUGHT, SPARE)
        for position, sentence in enumerate(sorted(of_sense, key=lambda sentence: digest(seed, sentence.text))):
            fates[id(sentence)] = measured if position < min(held_out, len(of_sense) // 2) else rest
    return [replace(sentence, fate=sentence.fate or fates[id(sentence)]) for sentence in sentences]


def write_sentences(folder: Path, sentences: Sequence[Sentence]) -> None:
    for name, used in (("sentences.jsonl", True), ("dropped.jsonl", False)):
        rows = ({"term": s.term, "sentence": s.text, "fate": s.fate} for s in sentences if (s.fate in USED) == used)
        write_jsonl(folder / name, rows)


def tally(sentences: Iterable[Sentence]) -> str:
    counts = Counter(sentence.fate for sentence in sentences)
    used, dropped = (
        [f"{counts[fate]:,} {said}" for fate, said in kind.items() if counts[fate]] for kind in (USED, DROPPED)
    )
    return f"Kept: {'; '.join(used) or 'none'}. Dropped: {'; '.join(dropped) or 'none'}."
