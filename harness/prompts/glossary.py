"""The prompts that give meanings from a glossary: of the terms that a request holds, or of all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness import paths
from harness.data.glossary import read_glossary
from harness.data.terms import Entry, Lookup
from harness.prompts.templated import TemplatedPrompt
from harness.records import Episode, Item, Message, Reply, Request
from harness.templating import render

CUT = "meanings_cut"


@dataclass(kw_only=True)
class GlossaryPrompt(TemplatedPrompt):
    glossary: str  # the file
    whole: bool = False
    room: Callable[[Sequence[Message]], int | None]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._given: dict[str, list[Entry]] = {}  # by item id
        self._sentences: dict[tuple[str, Entry], str] = {}

    def request(self, item: Item, history: Sequence[Message] = ()) -> Request:
        """The meanings that were looked up last are left out until the rest fit the model's window."""
        given = self._given[item.id] = self.found(item)
        request = super().request(item)
        while given and not self.whole and (self.room(request.messages) or 0) < 0:
            given.pop()
            request = super().request(item)
        same_opening = self.whole or self.meaning_at == "question"
        return request if same_opening else replace(request, shared_messages=0)

    def episode(self, item: Item, request: Request, reply: Reply) -> Episode:
        if self.whole:
            return super().episode(item, request, reply)
        given = self._given[item.id]
        cut = len(given) < len(self.found(item))
        episode = super().episode(item, request, replace(reply, flags=(*reply.flags, CUT)) if cut else reply)
        return replace(episode, details={**episode.details, "explained": list(dict.fromkeys(t for t, _ in given))})

    def found(self, item: Item) -> list[Entry]:
        """Goes by the text that the model is sent, and never by the item's own term."""
        return self._entries if self.whole else self._lookup.find(self._question(item)["content"])

    def _meaning(self, item: Item) -> str:
        source = self.wording[item.kind]["meaning"]
        for term, meaning in self._given[item.id]:
            if (key := (source, (term, meaning))) not in self._sentences:
                self._sentences[key] = render(source, term=term, meaning=meaning)
        return " ".join(self._sentences[source, entry] for entry in self._given[item.id])

    @cached_property
    def _entries(self) -> list[Entry]:
        return [(sense.term, sense.meaning) for sense in read_glossary(paths.user_path(self.glossary))]

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self._entries)
