"""Finding the columns of a user's table, and reading their cells."""

import ast
import json
import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness.data.tables import Table, column_key
from harness.errors import UserError, require

# For each role, its usual names and then those that count only where no usual one is there.
NAMES = {
    "question": (["question"], ["query", "prompt", "input", "problem", "q"]),
    "choices": (["choices", "options"], ["endings"]),
    "answer": (
        ["answer", "answers", "gold", "gold answer", "gold answers", "correct answer", "answer key"],
        ["label", "target", "reference", "references", "correct", "expected", "ground truth"],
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
        found = exact or self._matching([str(name)])
        require(len(found) == 1, f"{setting}: {self.table.name} has no column '{name}'. {self.listing()}")
        return found[0]

    def optional(self, role: str) -> str | None:
        if (name := self.mapped.get(role)) is False:
            return None
        if name is not None:
            return self.named(name, f"{self.setting}.{role}")
        taken = {column_key(str(name)) for names in self.mapped.values() for name in _listed(names)}
        for names in NAMES[role]:
            if found := [column for column in self._matching(names) if column_key(column) not in taken]:
                mend = f"Say which with {self.setting}.{role}=NAME." if self.setting else "Rename one."
                require(len(found) == 1, f"{self.table.name}: {' or '.join(found)} could be the {role}. {mend}")
                return found[0]
        return None

    def required(self, role: str) -> str:
        if column := self.optional(role):
            return column
        mend = f" Name it with {self.setting}.{role}=NAME." if self.setting else ""
        raise UserError(
            f"{self.table.name} has no column named {' or '.join(NAMES[role][0][:3])}. {self.listing()}{mend}"
        )

    def listing(self) -> str:
        return f"It has: {', '.join(column[:40] for column in self.table.columns[:40])}."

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
    # The text "[0, 1]" is an interval, not two answers.
    if entries is None or (isinstance(value, str) and not all(isinstance(entry, str) for entry in entries)):
        text = as_text(value, column)
        entries = [part.strip() for part in (text.split(separator) if separator else [text])]
    return [text for entry in entries if (text := as_text(entry, column)).strip()]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None or value is False else [value]
