"""Sentences that use the terms: from a user's file, or from a teacher."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from harness import thinking
from harness.adapt.lora.settings import Settings
from harness.data.columns import BadCell, Columns, as_text
from harness.data.plain import plain, tidy
from harness.data.tables import column_key, read_table
from harness.errors import UserError, require
from harness.records import Message, Reply, Request, Run, Sense, Status
from harness.runs.cache import cache_folder
from harness.runs.context import Context
from harness.serial import digest, write_json
from harness.tasks.items import term_key
from harness.templating import render

MAX_SENTENCES, MAX_CHARACTERS = 200_000, 1_000
_COLUMNS = {"term": ("term", "word", "phrase"), "sentence": ("sentence", "sentences", "example", "text")}
_NUMBERED = re.compile(r"[\s*]*+\d{1,3}[.)、．）](?!\d)(.*)")


@dataclass(frozen=True)
class Sentence:
    term: str
    text: str
    meaning: str = ""  # empty if it is not known which sense is used
    fate: str = ""  # what it is used for, or why it is dropped; empty until that is decided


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


def ask_teacher(ctx: Context, settings: Settings, senses: Sequence[Sense]) -> tuple[list[Sentence], dict[Sense, float]]:
    """The sentences, and the seconds that each sense took when the teacher was really asked."""
    count = settings.per_sense + settings.held_out
    teacher = dict(ctx.config["teacher"])
    if teacher.get("max_tokens"):
        teacher["max_tokens"] = max(teacher["max_tokens"], count * settings.tokens_per_sentence)
    asked = [render(settings.wording["teacher"], term=s.term, meaning=s.meaning, count=count) for s in senses]
    requests = [
        Request(messages=(Message(role="user", content=text),), item_id=sense.term)
        for sense, text in zip(senses, asked, strict=True)
    ]
    start = monotonic()
    replies = ctx.changed({"teacher": teacher}).ask("teacher", requests, "Writing sentences")
    seconds = dict(zip(senses, _seconds_each(ctx.run, asked, monotonic() - start), strict=True))
    return [found for pair in zip(senses, replies, strict=True) for found in listed(*pair, count)], seconds


def listed(sense: Sense, reply: Reply, count: int) -> list[Sentence]:
    """The entries of a numbered list. A reply without any is kept as one dropped entry, to be counted and read."""
    lines = thinking.final_answer(reply.text).split("\n")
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


def _seconds_each(run: Run, prompts: Sequence[str], spent: float) -> list[float]:
    """Stored replies come at once, so each prompt keeps its share of the time when it was first asked."""
    path = cache_folder("lora_teacher", [run.models["teacher"].get("store")]) / "seconds.json"
    known: dict[str, float] = {}
    with suppress(OSError, ValueError, TypeError):
        known |= json.loads(path.read_bytes())
    keys = [digest(prompt) for prompt in prompts]
    fresh = [key for key in keys if key not in known or not run.config["resume"]]
    known |= {key: spent / len(fresh) for key in fresh}
    write_json(path, known)
    return [known[key] for key in keys]
