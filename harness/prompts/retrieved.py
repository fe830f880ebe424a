"""The prompt that names the item's term and shows passages that were retrieved for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness import paths
from harness.data.plain import tidy
from harness.errors import require
from harness.prompts.passages import Passage, read_shown
from harness.prompts.templated import TemplatedPrompt
from harness.records import Episode, Form, Item, Message, Reply, Request
from harness.templating import render

CUT = "passages_cut"


@dataclass(kw_only=True)
class RetrievedPrompt(TemplatedPrompt):
    forms = frozenset({Form.CHOICE, Form.TRUTH})

    passages: str | None  # the file; None shows no passage
    room: Callable[[Sequence[Message]], int | None]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.passages or self.name != "RAG", "prompt=RAG needs prompt.passages=FILE. For none, use prompt=NAMED."
        )
        self._kept: dict[str, int] = {}  # by item id

    def check(self, items: Sequence[Item]) -> None:
        for item in items:
            require(
                "term" in item.fields and "passages" in self.wording.get(item.kind, {}),
                f"prompt={self.name} needs items about a term, and the key `passages` in wording.{item.kind}, "
                "as task=newterm and wording=newterm have. Use prompt=BASE.",
            )
            self._found(item)
        super().check(items)

    def request(self, item: Item, history: Sequence[Message] = ()) -> Request:
        """The least relevant passages are left out until the rest fit the model's window."""
        plain, passages = super().request(item), self._found(item)
        request = self._showing(plain, item, passages)
        while passages and (self.room(request.messages) or 0) < 0:
            passages = passages[:-1]
            request = self._showing(plain, item, passages)
        self._kept[item.id] = len(passages)
        return request

    def episode(self, item: Item, request: Request, reply: Reply) -> Episode:
        found, kept = self._found(item), self._kept[item.id]
        cut = len(found) - kept
        episode = super().episode(item, request, replace(reply, flags=(*reply.flags, CUT)) if cut else reply)
        details = {"sources": [passage.source for passage in found[:kept]], CUT: cut} if self.passages else {}
        return replace(episode, details={**episode.details, **details})

    def _showing(self, plain: Request, item: Item, passages: Sequence[Passage]) -> Request:
        section, variables = self.wording[item.kind], self._variables(item)
        variables |= {"passages": passages, "instruction": render(section.get("system", ""), **variables)}
        *opening, question = plain.messages
        content = f"{render(section['passages'], **variables)}\n\n{question['content']}"
        return replace(plain, messages=(*opening, Message(role="user", content=content)))

    def _found(self, item: Item) -> list[Passage]:
        if self.passages is None:
            return []
        key = (tidy(item.fields["term"]), tidy(item.question))
        require(
            key in self._shown,
            f"{self.passages} has no line for the term {key[0]!r} and the question {key[1]!r}. "
            "Make the file with recipe=rag on the same items.",
        )
        return self._shown[key]

    @cached_property
    def _shown(self) -> dict[tuple[str, str], list[Passage]]:
        return read_shown(paths.user_path(str(self.passages)))
