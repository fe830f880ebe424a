"""Turning messages into the token ids that a model expects."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import Any

from jinja2 import TemplateError

from harness.data import thoughts
from harness.errors import UserError
from harness.records import Message

# Stand for a special token that was written in a message, while the template is applied.
_HIDDEN = "\U000f0000{}\U000f0001"
_HIDDEN_PATTERN = re.compile(_HIDDEN.format(r"(\d+)"))
_SURROGATE = re.compile("[\ud800-\udfff]")
_REPLY = "Zq7"  # a reply that no template holds
_EXCHANGE = (Message(role="user", content="Q"), Message(role="assistant", content=_REPLY))
_ENDING = 64  # characters of a prompt, more than can affect how the text after it is split into tokens


@dataclass(frozen=True)
class Encoded:
    ids: list[int]
    candidates: list[list[int]]
    messages: tuple[Message, ...]  # as sent
    lost_text: bool
    thinking: bool  # the template opened a thought


def on_date(template: str, today: date) -> str:
    """A macro replaces the clock that transformers gives templates, since their variables can hold only data."""
    if "strftime_now" not in template:
        return template
    parts = {f"%{letter}": today.strftime(f"%{letter}") for letter in "aAbBdHIjmMpSyYzZ"}
    parts |= {"%-d": str(today.day), "%-m": str(today.month), "%F": today.isoformat()}
    filled = "".join(f".replace({code!r}, {text!r})" for code, text in parts.items())
    return "{% macro strftime_now(format) %}{{ format" + filled + " }}{% endmacro +%}" + template


def decoder(tokenizer: Any) -> Callable[[Sequence[int]], str]:
    """Leaves out the special tokens, but for those that mark thoughts."""
    specials = {id: token.content for id, token in tokenizer.added_tokens_decoder.items() if token.special}
    unwanted = {id for id, token in specials.items() if not thoughts.is_mark(token)}
    if len(unwanted) == len(specials):
        return partial(tokenizer.decode, skip_special_tokens=True)
    return lambda ids: tokenizer.decode([id for id in ids if id not in unwanted])


class ChatFormat:
    def __init__(self, tokenizer: Any, template: str | None, options: dict[str, Any], seq2seq: bool) -> None:
        self._tokenizer = tokenizer
        self._template = template
        self._options = options
        self._seq2seq = seq2seq
        added = (token.content for token in tokenizer.added_tokens_decoder.values() if token.special)
        self._specials = sorted({*added, *tokenizer.all_special_tokens}, key=len, reverse=True)
        self._special_pattern = re.compile("|".join(map(re.escape, self._specials)) or "(?!)")

    def encode(self, messages: Sequence[Message], candidates: Sequence[str] = (), at_once: bool = False) -> Encoded:
        """With candidates or `at_once`, the answer follows the prompt with no thought before it."""
        sent = tuple(messages)
        text = self._render(sent)
        if text is None and sent[0]["role"] == "system" and len(sent) > 1:
            system, first, *rest = sent
            sent = (Message(role=first["role"], content=f"{system['content']}\n\n{first['content']}"), *rest)
            text = self._render(sent)
        if text is None:
            roles = ", ".join(message["role"] for message in messages)
            raise UserError(f"The chat template refuses these turns: {roles}. Set model.chat_template.")
        thinking = thoughts.ends_in_opening(text)
        if (candidates or at_once) and not thinking:
            text += self._header
        ids = self._ids(text, whole=True)
        continuations = [self._continuation(text[-_ENDING:], self._hide(candidate)) for candidate in candidates]
        unknown = self._tokenizer.unk_token_id
        # GPT-2 and its kin give their end token as the unknown one, and never lose text.
        lossy = unknown not in (self._tokenizer.eos_token_id, self._tokenizer.bos_token_id)
        lost = lossy and any(unknown in tokens for tokens in (ids, *continuations))
        return Encoded(
            ids=ids,
            candidates=continuations,
            messages=sent,
            lost_text=lost or any(_SURROGATE.search(message["content"]) for message in sent),
            thinking=thinking,
        )

    @cached_property
    def end_of_turn(self) -> list[int]:
        """The first special token that the format puts after a reply; else the end of text."""
        continued = self._render([*_EXCHANGE, _EXCHANGE[0]])
        following = (
            self._special_pattern.search((text or "").partition(_REPLY)[2]) for text in (self._answered, continued)
        )
        found = [self._tokenizer.convert_tokens_to_ids(special[0]) for special in following if special]
        return [id for id in [*found, self._tokenizer.eos_token_id] if id is not None][:1]

    def _render(self, messages: Sequence[Message], open_reply: bool = True) -> str | None:
        """None if the template refuses the messages, or would drop the system text."""
        turns = [Message(role=message["role"], content=self._hide(message["content"])) for message in messages]
        if self._template is None:
            joined = ((" " if turn["role"] == "assistant" else "\n\n") + turn["content"] for turn in turns)
            return "".join(joined).lstrip()
        try:
            text = self._tokenizer.apply_chat_template(
                turns,
                chat_template=self._template,
                tokenize=False,
                add_generation_prompt=open_reply,
                **self._options,
            )
        except TemplateError:
            return None
        kept = all(turn["content"].strip() in text for turn in turns if turn["role"] == "system")
        return text if kept else None

    def _hide(self, text: str) -> str:
        text = _SURROGATE.sub("\ufffd", text).replace(_HIDDEN[0], "\ufffd")
        return self._special_pattern.sub(lambda match: _HIDDEN.format(self._specials.index(match[0])), text)

    def _ids(self, text: str, whole: bool) -> list[int]:
        ids: list[int] = []
        for position, piece in enumerate(_HIDDEN_PATTERN.split(text)):
            as_text = position % 2 == 1
            piece = self._specials[int(piece)] if as_text else piece
            ids += self._tokenizer.encode(piece, add_special_tokens=False, split_special_tokens=as_text)
        # A template writes its own start token; plain text gets the tokenizer's.
        if whole and self._template is None:
            before, after = self._frame
            return before + ids + after
        return ids

    @cached_property
    def _frame(self) -> tuple[list[int], list[int]]:
        bare, framed = (self._tokenizer.encode("a", add_special_tokens=add) for add in (False, True))
        start = framed.index(bare[0])
        return framed[:start], framed[start + len(bare) :] if self._seq2seq else []

    @cached_property
    def _answered(self) -> str:
        return self._render(_EXCHANGE, open_reply=False) or ""

    @cached_property
    def _before_reply(self) -> str:
        """What a finished turn has between the end of the prompt and the reply."""
        prompt, (before, found, _) = self._render(_EXCHANGE[:1]) or "", self._answered.partition(_REPLY)
        return before.removeprefix(prompt) if found and before.startswith(prompt) else ""

    @cached_property
    def _header(self) -> str:
        """gpt-oss's prompt ends before the name of the channel that the reply is in."""
        return self._before_reply if self._before_reply.endswith(tuple(self._specials)) else ""

    def _continuation(self, ending: str, candidate: str) -> list[int]:
        if not self._seq2seq:
            gap = " " if self._before_reply == " " else ""
            ids, joint = (self._ids(text, whole=False) for text in (ending, ending + gap + candidate))
            if joint[: len(ids)] == ids and len(joint) > len(ids):
                return joint[len(ids) :]
        return self._ids(candidate, whole=False)
