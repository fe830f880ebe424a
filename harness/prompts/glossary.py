"""The prompts that give meanings from a glossary: those that a request needs, or all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from harness import paths
from harness.data.lookup import Chooser, Meaning
from harness.data.tables import read_records
from harness.data.terms import Entry
from harness.prompts.templated import TemplatedPrompt
from harness.records import CHAT, Episode, Item, Message, Reply, Request

CUT = "meanings_cut"


@dataclass(kw_only=True)
class GlossaryPrompt(TemplatedPrompt):
    glossary: str  # the deployed glossary.jsonl
    whole: bool = False
    unsure_wording: str | None = None
    language: str | None = None
    max_tokens: int | None = None
    room: Callable[[Sequence[Message]], int | None]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._given: dict[str, list[Meaning]] = {}  # by item id
        self._cut: set[str] = set()  # the ids of the items that lost a meaning
        self._choosers: dict[str, Chooser] = {}  # by wording, which most kinds of item share
        self._sentence = cache(lambda source, meaning: self._chooser(source).sentence(meaning))

    def request(self, item: Item, history: Sequence[Message] = ()) -> Request:
        """The least needed meanings are left out until the rest fit the model's window."""
        given = self._given[item.id] = self.found(item)
        self._cut.discard(item.id)
        request = super().request(item)
        while given and not self.whole and (self.room(request.messages) or 0) < 0:
            given.pop()
            self._cut.add(item.id)
            request = super().request(item)
        same_opening = self.whole or self.meaning_at == "question"
        return request if same_opening else replace(request, shared_messages=0)

    def episode(self, item: Item, request: Request, reply: Reply) -> Episode:
        if self.whole:
            return super().episode(item, request, reply)
        given, cut = self._given[item.id], item.id in self._cut
        episode = super().episode(item, request, replace(reply, flags=(*reply.flags, CUT)) if cut else reply)
        return replace(episode, details={**episode.details, "explained": list(dict.fromkeys(m.term for m in given))})

    def found(self, item: Item) -> list[Meaning]:
        """Goes by the text that the model is sent, and never by the item's own term."""
        if self.whole:
            return [Meaning(*entry, sure=True) for entry in self._entries]
        return self._chooser(self.wording[item.kind]["meaning"]).choose(
            [*item.fields.get(CHAT, ()), self._question(item)]
        )

    def _meaning(self, item: Item) -> str:
        source = self.wording[item.kind]["meaning"]
        return " ".join(self._sentence(source, meaning) for meaning in self._given[item.id])

    def _chooser(self, source: str) -> Chooser:
        if source not in self._choosers:
            self._choosers[source] = Chooser(
                entries=self._entries,
                wording=source,
                unsure_wording=self.unsure_wording,
                language=self.language,
                max_tokens=self.max_tokens,
            )
        return self._choosers[source]

    @cached_property
    def _entries(self) -> list[Entry]:
        return [(row["term"], row["meaning"]) for _, row in read_records(paths.user_path(self.glossary))]
