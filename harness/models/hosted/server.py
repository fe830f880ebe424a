"""A server of your own that speaks OpenAI's protocol, and what such servers do beyond it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix
from string import ascii_uppercase
from weakref import WeakKeyDictionary

from harness.errors import Halt, require
from harness.models.hosted.model import Body, token_count
from harness.models.hosted.openai_model import OpenAIModel
from harness.money import most_tokens
from harness.records import SERVED_BY, AnswerMode, Message, Reply, Request, Status

_FILLER = "and "  # one token or more, in any tokenizer
_FILLER_WORDS = 16
_OTHER_FORMAT = (
    "The server's chat template opens a reply in another way than it writes one, or drops it. "
    "If the model thinks, set its reasoning_effort=none. Otherwise use prompt.answer=letter or generate."
)


@dataclass(frozen=True, kw_only=True)
class _Measuring(Request):
    """Asks about the prompt itself, and for no more than one token."""

    scored: bool = False


@dataclass(kw_only=True)
class ServerModel(OpenAIModel):
    operational = OpenAIModel.operational | {"prompt_logprobs", "cuts_prompts"}

    prompt_logprobs: bool = False
    cuts_prompts: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.batch, f"{self.name}: this server has no batch API. Leave out batch=true.")
        self._context = 0  # tokens that the server is known to hold
        self._context_may_be_larger = True
        self._format_agrees = False
        self._turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()

    def answer_modes(self) -> frozenset[AnswerMode]:
        return super().answer_modes() | frozenset[AnswerMode](("letter", "likelihood") if self.prompt_logprobs else ())

    async def reply(self, request: Request) -> Reply:
        if isinstance(request, _Measuring):  # asked again after a rejected setting
            return await super().reply(request)
        letters = self.logprobs and all(len(candidate) == 1 for candidate in request.candidates)
        if request.candidates and self.prompt_logprobs and not letters:
            return await self._likelihoods(request)
        reply = await super().reply(request)
        return await self._unless_cut(request, reply) if self.cuts_prompts else reply

    def body(self, request: Request) -> Body:
        body = super().body(request)
        if not isinstance(request, _Measuring):
            return body
        body[self._limit_name] = 1
        if not request.scored:
            return body
        begun = request.messages[-1]["role"] == "assistant"
        return body | {"prompt_logprobs": 0, "continue_final_message": begun, "add_generation_prompt": not begun}

    def read(self, answer: Body, request: Request) -> Reply:
        if not isinstance(request, _Measuring):
            return super().read(answer, request)
        usage = answer.get("usage")
        reply = Reply(
            input_tokens=token_count(usage, "prompt_tokens"), output_tokens=token_count(usage, "completion_tokens")
        )
        if not request.scored:
            return reply
        # Nothing predicts the first token. Each later place lists the prompt's own token first.
        places = [next(iter(place.items())) for place in (answer.get("prompt_logprobs") or ())[1:]]
        if not places:
            raise Halt(f"{self.name} returns no log-probabilities for a prompt. Use prompt.answer=generate.")
        logprobs = tuple(float(entry["logprob"]) for _, entry in places)
        return replace(reply, logprobs=logprobs, details={"ids": [id for id, _ in places]})

    @property
    def _one_at_a_time(self) -> asyncio.Lock:
        """For what one request finds out for all. A lock serves only one event loop."""
        return self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())

    async def _likelihoods(self, request: Request) -> Reply:
        """A candidate's tokens are those in which it differs from a reply that begins in another way.

        The bare prompt would not do for that, since a template may put an empty thought before any reply.
        """
        if failed := await self._unless_format_agrees():
            return failed
        initials = {candidate.strip()[:1] for candidate in request.candidates}
        other = next(letter for letter in f"{ascii_uppercase}?!#" if letter not in initials)
        replies = await self._prompt_scores(request.messages, [other, *request.candidates])
        if failed := _first_failure(replies):
            return failed
        unlike, *continued = replies
        starts = [_shared(unlike, reply) for reply in continued]
        # The token before the reply may have merged with its first. Any more is another format.
        if not all(
            len(unlike.logprobs) - 2 <= at < len(own.logprobs) for at, own in zip(starts, continued, strict=True)
        ):
            return Reply(status=Status.ERROR, error=_OTHER_FORMAT)
        return Reply(
            logprobs=tuple(sum(reply.logprobs[start:]) for start, reply in zip(starts, continued, strict=True)),
            input_tokens=_total([reply.input_tokens for reply in replies]),
            output_tokens=_total([reply.output_tokens for reply in replies]),
            details={name: value for name, value in unlike.details.items() if name == SERVED_BY},
        )

    async def _unless_format_agrees(self) -> Reply | None:
        """A reply that is scored must follow the prompt that the model would be given to write one."""
        async with self._one_at_a_time:
            if not self._format_agrees:
                replies = await self._prompt_scores(Request.of("Q").messages, [None, "A"])
                if failed := _first_failure(replies):
                    return failed
                if _shared(*replies) < len(replies[0].logprobs) - 1:
                    raise Halt(_OTHER_FORMAT)
                self._format_agrees = True
        return None

    async def _prompt_scores(self, messages: Sequence[Message], openings: Sequence[str | None]) -> list[Reply]:
        endings = ([] if text is None else [Message(role="assistant", content=text)] for text in openings)
        return await asyncio.gather(
            *(self.reply(_Measuring(messages=(*messages, *own), scored=True)) for own in endings)
        )

    async def _unless_cut(self, request: Request, reply: Reply) -> Reply:
        """The server drops the oldest turns or tokens when the prompt, or later the reply, overflows its context.

        So if words added to the oldest turn, as many as the reply has tokens, are not all counted, this one was cut.
        """
        if reply.status is Status.ERROR:
            return reply
        read, written = self._counted(reply), reply.output_tokens or 0
        # The count takes in the template, and the bytes allow for all that was dropped.
        if await self._surely_holds(read + most_tokens(request.messages) + written):
            return reply
        messages, words = list(request.messages), max(_FILLER_WORDS, written + 1)
        first = next((place for place, message in enumerate(messages) if message["role"] != "system"), 0)
        messages[first] = {**messages[first], "content": _FILLER * words + messages[first]["content"]}
        longer = await self.reply(_Measuring(messages=tuple(messages)))
        if longer.status is Status.ERROR:
            return longer
        if self._counted(longer) - read >= words - 1:
            return reply
        return Reply(
            status=Status.ERROR,
            error=f"The server read {read:,} tokens and wrote {written:,}, and its context was full, so the prompt was "
            "cut. Restart it with a longer one, as with OLLAMA_CONTEXT_LENGTH=16384, or use fewer shots.",
        )

    async def _surely_holds(self, tokens: int) -> bool:
        """One long prompt of filler shows that all shorter ones fit, which then need no second call."""
        async with self._one_at_a_time:
            if tokens > self._context and self._context_may_be_larger:
                words = tokens * 5 // 4
                filled = await self.reply(_Measuring(messages=Request.of(_FILLER * words).messages))
                self._context = max(self._context, filled.input_tokens or 0)
                self._context_may_be_larger = self._context >= words
        return tokens <= self._context

    def _counted(self, reply: Reply) -> int:
        if reply.input_tokens is None:
            raise Halt(f"{self.name} counts no tokens, so a cut prompt would go unseen. See model.cuts_prompts.")
        return reply.input_tokens


def _shared(first: Reply, second: Reply) -> int:
    return len(commonprefix([first.details["ids"], second.details["ids"]]))  # noqa: RUF071 (no paths)


def _first_failure(replies: Sequence[Reply]) -> Reply | None:
    return next((reply for reply in replies if reply.status is not Status.OK), None)


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
