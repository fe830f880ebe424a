"""Finding the columns of a user's table, and reading their cells."""

import ast
import json
import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness.data import nested
from harness.data.tables import Table, column_key
from harness.errors import UserError, require

# For each role, its usual names and then those that count only where no earlier one is there.
NAMES: dict[str, tuple[list[str], ...]] = {
    "question": (["question"], ["query", "prompt", "input", "problem", "q"], ["messages"]),
    "choices": (["choices", "options"], ["endings"]),
    "answer": (
        ["answer", "answers", "gold", "gold answer", "gold answers", "correct answer", "answer key"],
        ["label", "target", "reference", "references", "correct", "expected", "ground truth"],
        ["ideal"],
    ),
    "prediction": (["prediction", "predictions", "model answer"], ["response", "reply", "output", "completion"]),
    "context": (["context", "passage"], []),
    "id": (["id"], ["question id", "qid"]),
    "cluster": (["cluster"], []),
    "term": (["term"], []),
    "meaning": (["meaning"], []),
    "acceptable": (["acceptable"], ["verdict", "judgment", "judgement"]),
    "system": (["system"], []),
}
_NESTED = ("question", "choices", "answer", "prediction")  # these are also looked for inside other fields
_QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
# As Python and NumPy print a list of strings; NumPy leaves out the commas.
_PRINTED_LIST = re.compile(rf"\[\s*+(?:(?:{_QUOTED.pattern})\s*+,?\s*+)*+\]")


class BadCell(UserError):
    """What is wrong with a row, without its place."""


def expected_names(mapped: Mapping[str, Any]) -> list[str]:
    given = [str(name) for names in mapped.values() for name in _listed(names)]
    return given + [name for role in ("question", "choices", "answer", "prediction") for name in NAMES[role][0]]


@dataclass
class Columns:
    table: Table
    mapped: Mapping[str, Any]  # role → the name, or names, that the user gave
    setting: str = ""  # where a user can map columns, if anywhere

    def named(self, name: object, setting: str) -> str:
        exact = [column for column in self.table.columns if column == str(name)]
        if not exact and "." in str(name) and nested.add_column(self.table, str(name)):
            return str(name)
        found = exact or self._matching([str(name)])
        require(len(found) == 1, f"{setting}: {self.table.name} has no column '{name}'. {self.listing()}")
        return found[0]

    def has(self, name: str) -> bool:
        return bool(self._matching([name])) or nested.add_column(self.table, name)

    def optional(self, role: str) -> str | None:
        if (name := self.mapped.get(role)) is False:
            return None
        if name is not None:
            return self.named(name, f"{self.setting}.{role}")
        taken = {column_key(str(name)) for names in self.mapped.values() for name in _listed(names)}
        taken |= self._empty_beside_a_filled_one(role) if role == "answer" else set()
        for names in NAMES[role]:
            if found := [column for column in self._matching(names) if column_key(column) not in taken]:
                advice = f"Say which with {self.setting}.{role}=NAME." if self.setting else "Rename one."
                require(len(found) == 1, f"{self.table.name}: {' or '.join(found)} could be the {role}. {advice}")
                return self._text_inside(found[0]) if role == "question" else found[0]
        return self._inside(role, NAMES[role][0]) if self.setting and role in _NESTED else None

    def required(self, role: str) -> str:
        if column := self.optional(role):
            return column
        advice = f" Name it with {self.setting}.{role}=NAME." if self.setting else ""
        advice += " If the file has no header, add task.header=false." * (self.setting == "task.columns")
        raise UserError(
            f"{self.table.name} has no column named {' or '.join(NAMES[role][0][:3])}. {self.listing()}{advice}"
        )

    def listing(self) -> str:
        return f"It has: {', '.join(column[:40] for column in self.table.columns[:40])}."

    def _empty_beside_a_filled_one(self, role: str) -> set[str]:
        """AGIEval has both `answer` and `label`, and fills only one of them."""
        fitting = self._matching([name for names in NAMES[role] for name in names])
        empty = [name for name in fitting if all(row.fields.get(name) in (None, "") for row in self.table.records)]
        if len(empty) == len(fitting):
            return set()
        self.table.notes += [f"{self.table.name}: '{name}' is empty in every row, and was left out." for name in empty]
        return set(map(column_key, empty))

    def _inside(self, role: str, names: Collection[str]) -> str | None:
        found = nested.paths_to(self.table.records[0].fields, names)
        advice = f"Say which with {self.setting}.{role}=PATH."
        require(len(found) < 2, f"{self.table.name}: {' or '.join(found)} could be the {role}. {advice}")
        return self._guessed(role, found[0]) if found else None

    def _text_inside(self, column: str) -> str | None:
        value = self.table.records[0].fields.get(column)
        if not (self.setting and isinstance(value, dict)):
            return column
        inner = [name for name in ("stem", "question", "text") if isinstance(value.get(name), str)]
        advice = f"Name the one with the question, as in {self.setting}.question={column}.NAME."
        require(inner, f"{self.table.name}: '{column}' has the fields {', '.join(list(value)[:20])}. {advice}")
        return self._guessed("question", f"{column}.{inner[0]}")

    def _guessed(self, role: str, path: str) -> str | None:
        self.table.notes.append(f"{self.table.name}: a nested field was read ({self.setting}.{role}={path}).")
        return path if nested.add_column(self.table, path) else None

    def _matching(self, names: Collection[str]) -> list[str]:
        keys = set(map(column_key, names))
        return [column for column in self.table.columns if column_key(column) in keys]


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any, column: str) -> str:
    """A single value as text; "" for none."""
    if isinstance(value, list | dict | bytes):
        raise BadCell(f"'{column}' must be text or a number, not {str(value)[:60]}")
    if is_missing(value):
        return ""
    # A column of whole numbers with a gap in it is often saved as 1969.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_list(value: Any) -> list[Any] | None:
    """The list that a value is, or that a cell spells out; None for anything else."""
    if isinstance(value, list):
        return value
    if isinstance(value, str) and (text := value.strip()).startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
        if _PRINTED_LIST.fullmatch(text):
            with suppress(ValueError, SyntaxError):
                return [ast.literal_eval(entry) for entry in _QUOTED.findall(text)]
    return None


def as_answers(value: Any, column: str, separator: str | None) -> list[str]:
    """The accepted answers in a cell. Those in a list stay exactly as they were written."""
    if isinstance(value, dict) and ("text" in value or "aliases" in value):  # as SQuAD and TriviaQA have them
        value = [entry for key in ("text", "value", "aliases") for entry in _listed(value.get(key))]
    entries = as_list(value)
    if entries and all(isinstance(entry, dict) and "text" in entry for entry in entries):  # as SQuAD's own files do
        value = entries = [entry["text"] for entry in entries]
    # The text "[0, 1]" is an interval, not two answers.
    if entries is None or (isinstance(value, str) and not all(isinstance(entry, str) for entry in entries)):
        text = as_text(value, column)
        entries = [part.strip() for part in (text.split(separator) if separator else [text])]
    return [text for entry in entries if (text := as_text(entry, column)).strip()]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None or value is False else [value]
