"""The prompt for single questions: system text, worked examples, then the question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any, Literal

from pydantic import NonNegativeInt

from harness.data.schemas import schema_problem
from harness.data.terms import replaced
from harness.errors import require
from harness.parts import Prompt
from harness.records import CHAT, AnswerMode, Episode, Form, Item, Message, Reply, Request, Status
from harness.templating import render

ABSTENTION = "I don't know"
MASK = "zorvit"  # a made-up word that suggests no meaning


@dataclass(kw_only=True)
class TemplatedPrompt(Prompt):
    forms = frozenset({Form.CHOICE, Form.TRUTH, Form.OPEN})

    name: str
    wording: dict[str, Any]
    meaning: Literal["none", "gold", "placebo"] = "none"
    meaning_at: Literal["system", "question"] = "system"
    shots: NonNegativeInt = 0
    answer: AnswerMode = "generate"
    abstain: bool = False
    per_character: bool = True
    masked: bool = False

    def __post_init__(self) -> None:
        require(
            not (self.abstain and self.answer == "likelihood"),
            "prompt.abstain needs prompt.answer=generate or letter: abstaining has no option text to score.",
        )

    def check(self, items: Sequence[Item]) -> None:
        for item in {(item.kind, item.template): item for item in items}.values():
            self._check_wording(item)

    def request(self, item: Item, history: Sequence[Message] = ()) -> Request:
        item = _masked(item) if self.masked else item
        opening = self._system(item)
        for shot in self._shots(item):
            opening += [*_turns(shot), self._question(shot), Message(role="assistant", content=self._ideal_reply(shot))]
        question = self._question(item)
        if self.meaning_at == "question" and (meaning := self._meaning(item)):
            question = Message(role="user", content=f"{meaning}\n\n{question['content']}")
        return Request(
            messages=(*opening, *_turns(item), question),
            candidates=self._candidates(item),
            shared_messages=len(opening) if self.meaning == "none" or self.meaning_at == "question" else 0,
        )

    def episode(self, item: Item, request: Request, reply: Reply) -> Episode:
        labels = self._labels(item)
        details = {}
        if request.candidates and reply.status is Status.OK:
            by_length = self.per_character and self._scores_option_text(item)
            merits = [
                logprob / (len(candidate) if by_length else 1)
                for candidate, logprob in zip(request.candidates, reply.logprobs, strict=True)
            ]
            reply = replace(reply, text=(*labels, ABSTENTION)[merits.index(max(merits))])
            details["logprobs"] = dict(zip((*labels, ABSTENTION), reply.logprobs, strict=False))
        return Episode(
            messages=reply.messages or request.messages,
            reply=reply,
            labels=labels,
            may_abstain=self.abstain,
            details=details,
        )

    def _check_wording(self, item: Item) -> None:
        require(item.kind in self.wording, f"The wording has no section '{item.kind}'. Choose another wording=.")
        section = self.wording[item.kind]
        problem = schema_problem(section, "wording")
        require(not problem, f"wording.{item.kind}: {problem}.")
        count = len(section["templates"])
        require(
            0 <= item.template < count,
            f"wording.{item.kind} has templates 0 to {count - 1}, not {item.template}.",
        )
        require(
            item.form is not Form.TRUTH or "labels" in section["templates"][item.template],
            f"wording.{item.kind}: template {item.template} needs labels, the words for true and for false.",
        )
        require(
            self.answer == "generate" or item.form is not Form.OPEN,
            f"prompt.answer={self.answer} needs options to choose from. Use prompt.answer=generate.",
        )
        available = len(self._shots(item))
        require(
            available == self.shots,
            f"prompt={self.name} needs {self.shots} worked examples, and this task has {available}. "
            "Lower prompt.shots, or use prompt=BASE.",
        )
        self.request(item)

    def _system(self, item: Item) -> list[Message]:
        section, variables = self.wording[item.kind], self._with_placebo(item)
        from_data = item.fields.get(CHAT, [])[: len(item.fields.get(CHAT, [])) - len(_turns(item))]
        sources = [] if from_data or _is_sent_as_it_is(item) else [section.get("system", "")]
        if self.abstain:
            sources.append(section.get("abstain", 'If you are unsure, reply "{{ abstention }}".'))
        meaning = self._meaning(item) if self.meaning_at == "system" else ""
        said = [
            meaning,
            *(message["content"] for message in from_data),
            *(render(source, **variables) for source in sources),
        ]
        text = " ".join(filter(None, said))
        return [Message(role=from_data[0]["role"] if from_data else "system", content=text)] if text else []

    def _meaning(self, item: Item) -> str:
        if self.meaning == "none":
            return ""
        section = self.wording[item.kind]
        require(
            "meaning" in section and "meaning" in item.fields,
            f"prompt={self.name} states a term's meaning, and this task has none. Use prompt=BASE.",
        )
        if self.meaning == "placebo":
            require("placebo" in item.fields, "prompt=PLACEBO needs two terms with different meanings.")
        return render(section["meaning"], **self._with_placebo(item))

    def _with_placebo(self, item: Item) -> dict[str, Any]:
        """The item's variables. Under PLACEBO, `meaning` is another term's."""
        variables = self._variables(item)
        if self.meaning == "placebo" and "placebo" in item.fields:
            variables["meaning"] = item.fields["placebo"]
        return variables

    def _question(self, item: Item) -> Message:
        if _is_sent_as_it_is(item):
            return Message(role="user", content="\n\n".join(filter(None, [item.fields.get("context"), item.question])))
        source = self.wording[item.kind]["templates"][item.template]["question"]
        return Message(role="user", content=render(source, **self._variables(item)))

    def _variables(self, item: Item) -> dict[str, Any]:
        # Listing the options would turn their likelihood into the likelihood of copying one.
        listed = not self._scores_option_text(item)
        return {
            "context": "",
            **item.fields,
            "question": item.question,
            "options": list(zip(item.labels, item.options, strict=True)) if listed else [],
            "labels": self._labels(item) if listed else (),
            "abstention": ABSTENTION,
        }

    def _scores_option_text(self, item: Item) -> bool:
        return self.answer == "likelihood" and item.form is Form.CHOICE

    def _labels(self, item: Item) -> tuple[str, ...]:
        if item.form is Form.TRUTH:
            return tuple(self.wording[item.kind]["templates"][item.template]["labels"])
        return item.labels

    def _candidates(self, item: Item) -> tuple[str, ...]:
        if self.answer == "generate":
            return ()
        if self._scores_option_text(item):
            return item.options
        return self._labels(item) + ((ABSTENTION,) if self.abstain else ())

    def _shots(self, item: Item) -> list[Item]:
        if item.shots:
            return [replace(shot, template=item.template) for shot in item.shots[: self.shots]]
        return [_written_shot(item, shot) for shot in self.wording[item.kind].get("shots", [])[: self.shots]]

    def _ideal_reply(self, shot: Item) -> str:
        if shot.form is Form.TRUTH:
            return self._labels(shot)[0 if shot.gold else 1]
        if shot.form is Form.OPEN:
            return shot.golds[0]
        if self._scores_option_text(shot):
            return shot.options[shot.labels.index(shot.gold)]
        return shot.fields.get("reply", shot.gold) if self.answer == "generate" else shot.gold


def _masked(item: Item) -> Item:
    term = require(item.fields.get("term"), "prompt=MASKED replaces a question's term, and this task names none.")
    question, context, *options = (
        replaced(str(term), text, MASK) for text in (item.question, item.fields.get("context") or "", *item.options)
    )
    fields = {**item.fields, "term": MASK} | ({"context": context} if context else {})
    return replace(item, question=question, options=tuple(options), fields=fields)


def _is_sent_as_it_is(item: Item) -> bool:
    """A chat from the data is the user's own wording, unless its options have yet to be listed."""
    return CHAT in item.fields and item.form is Form.OPEN


def _turns(item: Item) -> list[Message]:
    """The messages of the item's chat, between its system message and its question."""
    chat = item.fields.get(CHAT, [])
    return chat[1:] if chat and chat[0]["role"] in ("system", "developer") else chat


def _written_shot(item: Item, shot: dict[str, Any]) -> Item:
    options = tuple(shot.get("options", ()))
    labels = tuple(shot.get("labels", ascii_uppercase[: len(options)]))
    return replace(item, question=shot["question"], options=options, labels=labels, gold=shot["gold"], fields=shot)
