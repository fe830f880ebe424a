"""Reading a glossary: terms and their meanings."""

from dataclasses import dataclass
from pathlib import Path

from harness.data.tables import read_records


@dataclass(frozen=True)
class Sense:
    term: str
    meaning: str
    type: str = ""


def read_glossary(path: Path) -> list[Sense]:
    return [Sense(row["term"].strip(), row["meaning"].strip(), row.get("type", "")) for _, row in read_records(path)]
