"""The prompt that shows retrieved passages, and the file that carries them to it (see docs/formats.md)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from harness import paths
from harness.data.replies import tidy
from harness.data.schemas import schema_problem
from harness.data.tables import read_records
from harness.errors import require
from harness.prompts.templated import TemplatedPrompt
from harness.records import Episode, Item, Message, Reply, Request
from harness.serial import write_jsonl
from harness.templating import render

FORMAT_VERSION = 1
SHOWN = "shown"

CUT = "passages_cut"


@dataclass(frozen=True, kw_only=True)
class Passage:
    text: str
    title: str = ""  # a glossary entry's term, a page's title or a file's name
    source: str = ""
    score: float | None = None

    @property
    def titled(self) -> str:
        return f"{self.title}: {self.text}" if self.title else self.text


Layout = Literal["list", "meanings"]
Lists = Mapping[str, Sequence[Passage]]  # SHOWN, and what each way of searching found


def write_passages(path: Path, rows: Iterable[tuple[str, str, Lists]]) -> None:
    """A row is a term, a question and its passages."""
    lines = (
        {"format_version": FORMAT_VERSION, "term": term, "question": question}
        | {name: list(map(asdict, passages)) for name, passages in lists.items()}
        for term, question, lists in rows
    )
    write_jsonl(path, lines)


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


def wording_key(layout: Layout) -> str:
    return "passages" if layout == "list" else "meaning"


def passages_template(section: Mapping[str, str], layout: Layout) -> str:
    if layout == "list":
        return section["passages"]
    each = "{% with term=passage.title, meaning=passage.text %}" + section["meaning"].strip() + "{% endwith +%}"
    return "{% for passage in passages %}" + each + " {% endfor %}"


@dataclass(kw_only=True)
class RetrievedPrompt(TemplatedPrompt):
    passages: str | None  # the file; None shows no passage
    layout: Layout = "list"
    room: Callable[[Sequence[Message]], int | None]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.passages or self.name != "RAG", "prompt=RAG needs prompt.passages=FILE. For none, use prompt=NAMED."
        )
        self._kept: dict[str, list[Passage]] = {}  # by item id

    def check(self, items: Sequence[Item]) -> None:
        for item in items:
            require(
                wording_key(self.layout) in self.wording.get(item.kind, {}),
                f"prompt={self.name} needs the key `{wording_key(self.layout)}` in wording.{item.kind}. "
                "Copy it from conf/wording/newterm.yaml, or use prompt=BASE.",
            )
            self._found(item)
        super().check(items)

    def request(self, item: Item, history: Sequence[Message] = ()) -> Request:
        """The least relevant passages are left out until the rest fit the model's window."""
        passages = self._kept[item.id] = list(self._found(item))
        request = self._showing(item)
        while passages and (self.room(request.messages) or 0) < 0:
            passages.pop()
            request = self._showing(item)
        return request

    def episode(self, item: Item, request: Request, reply: Reply) -> Episode:
        found, kept = self._found(item), len(self._kept[item.id])
        cut = len(found) - kept
        episode = super().episode(item, request, replace(reply, flags=(*reply.flags, CUT)) if cut else reply)
        details = {"sources": [passage.source for passage in found[:kept]], CUT: cut} if self.passages else {}
        return replace(episode, details={**episode.details, **details})

    def _showing(self, item: Item) -> Request:
        plain = super().request(item)
        if self.layout == "meanings":
            return plain if self.meaning_at == "question" else replace(plain, shared_messages=0)
        *opening, question = plain.messages
        content = f"{self._passages_text(item)}\n\n{question['content']}".removeprefix("\n\n")
        return replace(plain, messages=(*opening, Message(role="user", content=content)))

    def _meaning(self, item: Item) -> str:
        return self._passages_text(item) if self.layout == "meanings" else super()._meaning(item)

    def _passages_text(self, item: Item) -> str:
        section, variables = self.wording[item.kind], self._variables(item)
        variables |= {"passages": self._kept[item.id], "instruction": render(section.get("system", ""), **variables)}
        return render(passages_template(section, self.layout), **variables)

    def _found(self, item: Item) -> list[Passage]:
        if self.passages is None:
            return []
        key = (tidy(item.fields.get("term", "")), tidy(item.question))
        key = key if key in self._shown or ("", key[1]) not in self._shown else ("", key[1])
        require(
            key in self._shown,
            f"{self.passages} has no line for the term {key[0]!r} and the question {key[1]!r}. "
            "Make the file with recipe=rag on the same items.",
        )
        return self._shown[key]

    @cached_property
    def _shown(self) -> dict[tuple[str, str], list[Passage]]:
        return read_shown(paths.user_path(str(self.passages)))
