"""The file that carries retrieved passages to the prompt. The format is described in docs/retrieval.md."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from harness import paths
from harness.data.plain import tidy
from harness.data.schemas import schema_problem
from harness.data.tables import read_records
from harness.errors import require
from harness.serial import json_line, write_whole

FORMAT_VERSION = 1
SHOWN = "shown"


@dataclass(frozen=True, kw_only=True)
class Passage:
    text: str
    title: str = ""  # a glossary entry's term, a page's title or a file's name
    source: str = ""
    score: float | None = None

    @property
    def titled(self) -> str:
        return f"{self.title}: {self.text}" if self.title else self.text


Lists = Mapping[str, Sequence[Passage]]  # SHOWN, and what each way of searching found


def write_passages(path: Path, rows: Iterable[tuple[str, str, Lists]]) -> None:
    """A row is a term, a question and its passages."""
    lines = (
        {"format_version": FORMAT_VERSION, "term": term, "question": question}
        | {name: list(map(asdict, passages)) for name, passages in lists.items()}
        for term, question, lists in rows
    )
    write_whole(path, b"".join(map(json_line, lines)))


def read_shown(path: Path) -> dict[tuple[str, str], list[Passage]]:
    """The passages for the prompt, by term and question."""
    shown: dict[tuple[str, str], list[Passage]] = {}
    for line, row in read_records(path, ("term", "question")):
        where = f"{paths.shown(path)}, line {line}"
        check_row(row, "retrieval#passages", where)
        passages = [Passage(**passage) for passage in row[SHOWN]]
        first = shown.setdefault((tidy(row["term"]), tidy(row["question"])), passages)
        require(first == passages, f"{where}: an earlier line gives this question other passages. Keep one.")
    return shown


def check_row(row: Mapping[str, Any], schema: str, where: str) -> None:
    version = str(row.get("format_version") or FORMAT_VERSION).strip()
    require(
        version in (str(FORMAT_VERSION), str(float(FORMAT_VERSION))),  # a spreadsheet may write 1.0
        f"{where} has format version {version}, and this harness reads {FORMAT_VERSION}. Upgrade to read it.",
    )
    problem = schema_problem(row, schema)
    require(not problem, f"{where}: {problem}.")
