"""A server of your own that speaks OpenAI's protocol, and what such servers do beyond it."""

import asyncio
from dataclasses import dataclass, replace
from itertools import takewhile

from harness.errors import Halt, require
from harness.models.hosted.model import Body, token_count
from harness.models.hosted.openai_model import OpenAIModel
from harness.money import likely_tokens
from harness.records import SERVED_BY, AnswerMode, Message, Reply, Request, Status

_FILLER_WORDS = 16
_NEVER_CUT = 200  # estimated tokens; no server's window is that small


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
        self._whole = (_NEVER_CUT, _NEVER_CUT)  # the most tokens that were taken whole: as estimated, and as counted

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
        reply = Reply(input_tokens=token_count(answer.get("usage"), "prompt_tokens"), output_tokens=0)
        if not request.scored:
            return reply
        # Nothing predicts the first token. Each later place lists the prompt's own token first.
        places = [next(iter(place.items())) for place in (answer.get("prompt_logprobs") or ())[1:]]
        if not places:
            raise Halt(f"{self.name} returns no log-probabilities for a prompt. Use prompt.answer=generate.")
        logprobs = tuple(float(entry["logprob"]) for _, entry in places)
        return replace(reply, logprobs=logprobs, details={"ids": [id for id, _ in places]})

    async def _likelihoods(self, request: Request) -> Reply:
        """A candidate's tokens are those that the prompt gains when the reply begins with it."""
        endings = [(), *((Message(role="assistant", content=candidate),) for candidate in request.candidates)]
        asked = (_Measuring(messages=(*request.messages, *ending), scored=True) for ending in endings)
        replies = await asyncio.gather(*map(self.reply, asked))
        if failed := next((reply for reply in replies if reply.status is not Status.OK), None):
            return failed
        bare, *continued = replies
        sums = []
        for reply in continued:
            pairs = zip(bare.details["ids"], reply.details["ids"], strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            # The prompt's last token may have merged with the candidate's first. Any more is another format.
            if shared < len(bare.logprobs) - 1 or shared == len(reply.logprobs):
                problem = "The server's chat template opens a reply in another way than it writes one, or drops it."
                return Reply(status=Status.ERROR, error=f"{problem} Use prompt.answer=letter or generate.")
            sums.append(sum(reply.logprobs[shared:]))
        version = {name: value for name, value in bare.details.items() if name == SERVED_BY}
        return Reply(logprobs=tuple(sums), input_tokens=bare.input_tokens, output_tokens=0, details=version)

    async def _unless_cut(self, request: Request, reply: Reply) -> Reply:
        """The server drops the start of a long prompt. So if words added there add no tokens, this one was cut."""
        sizes = likely_tokens(request.messages), reply.input_tokens or 0
        if reply.status is Status.ERROR or all(size <= most for size, most in zip(sizes, self._whole, strict=True)):
            return reply
        messages = list(request.messages)
        first = next((place for place, message in enumerate(messages) if message["role"] != "system"), 0)
        messages[first] = {**messages[first], "content": "so " * _FILLER_WORDS + messages[first]["content"]}
        longer = await self.reply(_Measuring(messages=tuple(messages)))
        if longer.status is Status.ERROR:
            return longer
        if reply.input_tokens is None or longer.input_tokens is None:
            raise Halt(f"{self.name} counts no tokens, so a cut prompt would go unseen. See model.cuts_prompts.")
        if longer.input_tokens - reply.input_tokens >= _FILLER_WORDS - 1:
            self._whole = max(sizes[0], self._whole[0]), max(sizes[1], self._whole[1])
            return reply
        return Reply(
            status=Status.ERROR,
            error=f"The server read {reply.input_tokens:,} tokens of a prompt that fills its context, so it was cut. "
            "Restart it with a longer one, as with OLLAMA_CONTEXT_LENGTH=16384, or use fewer shots.",
        )
