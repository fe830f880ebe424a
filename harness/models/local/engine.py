"""Answering one batch: generating replies, or scoring given ones. No reply depends on its neighbours in it."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig

from harness.data.replies import stop_position
from harness.data.thoughts import OPEN, has_closed
from harness.errors import UserError
from harness.models.local import architecture, prefix_tree, weights
from harness.models.local.chat import Encoded, decoder
from harness.models.local.grammar import Constraint, vocabulary_of
from harness.models.local.jobs import Job
from harness.models.local.prefix_tree import Path, PrefixTree, cache_argument
from harness.records import Reply, Status

Tokens = Sequence[int]

_GROWTH = 1.5  # finished replies stay in the tree until it has grown by this factor, since clearing copies the rest


@dataclass(frozen=True, kw_only=True)
class Decoding:
    max_tokens: int
    top_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    stop: Sequence[str]


class Writer:
    def __init__(
        self, job: Job, decoding: Decoding, ends: Collection[int], decode: Callable[[list[int]], str], seq2seq: bool
    ) -> None:
        self.job = job
        self.tokens: list[int] = []
        self.constraint: Constraint | None = None
        self.max_tokens = decoding.max_tokens
        self._decoding = decoding
        self._ends = ends
        self._decode = decode
        self._context = [] if seq2seq else job.prompt.ids
        self._generator = torch.Generator().manual_seed(job.seed)
        self._ended = False

    @property
    def done(self) -> bool:
        return self._ended or len(self.tokens) == self.max_tokens

    @property
    def greedy(self) -> bool:
        """Whether the next token is simply the likeliest."""
        decoding = self._decoding
        penalised = decoding.repetition_penalty != 1 or decoding.presence_penalty or decoding.frequency_penalty
        return not (penalised or self.constraint or self.job.temperature)

    def adjust(self, logits: torch.Tensor) -> None:
        """Change the logits in place so that the highest is the next token. Gumbel noise makes that a draw."""
        self._penalise(logits)
        if self.constraint:
            self.constraint.mask(logits)
        if self.job.temperature > 0:
            logits /= self.job.temperature
            if self._decoding.top_p < 1:
                chances, order = logits.softmax(-1).sort(descending=True)
                logits[order[chances.cumsum(-1) - chances >= self._decoding.top_p]] = -torch.inf
            logits -= torch.empty(len(logits)).exponential_(generator=self._generator).log().to(logits.device)

    def add(self, token: int) -> None:
        if token in self._ends:
            self._ended = True
            return
        self.tokens.append(token)
        self._ended = bool(self._decoding.stop) and self._stop(self._decode(self.tokens)) is not None
        if self.constraint and self.constraint.completed_by(token):
            self._ended = True

    def reply(self) -> Reply:
        text = self._decode(self.tokens)
        unfinished_thought = self.job.prompt.thinking and not has_closed(text)
        return Reply(
            text=OPEN + text if unfinished_thought else text[: self._stop(text)],
            status=Status.OK if self._ended else Status.CUT_OFF,
            input_tokens=len(self.job.prompt.ids),
            output_tokens=len(self.tokens),
        )

    def _stop(self, text: str) -> int | None:
        return stop_position(text, self._decoding.stop, self.job.prompt.thinking)

    def _penalise(self, logits: torch.Tensor) -> None:
        decoding = self._decoding
        if decoding.repetition_penalty != 1:
            seen = sorted({*self._context, *self.tokens})
            logits[seen] *= torch.where(logits[seen] < 0, decoding.repetition_penalty, 1 / decoding.repetition_penalty)
        if self.tokens and (decoding.presence_penalty or decoding.frequency_penalty):
            counts = torch.bincount(torch.tensor(self.tokens, device=logits.device), minlength=len(logits))
            logits -= decoding.presence_penalty * (counts > 0) + decoding.frequency_penalty * counts


def advance(writers: Sequence[Writer], logits: torch.Tensor) -> list[int]:
    """Give each writer its next token, from its row of the logits. Returns the rows that go on."""
    highest, tokens = logits.max(-1)
    if highest.isnan().any():
        raise FloatingPointError
    if others := [row for row, writer in enumerate(writers) if not writer.greedy]:
        adjusted = logits[others].float()
        for row, own in zip(others, adjusted, strict=True):
            writers[row].adjust(own)
        tokens[others] = adjusted.argmax(-1)
    for writer, token in zip(writers, tokens.tolist(), strict=True):
        writer.add(token)
    return [row for row, writer in enumerate(writers) if not writer.done]


class Pass(ABC):
    @abstractmethod
    def candidate_logits(self, network: Any, prompts: Sequence[Encoded]) -> torch.Tensor:
        """One row of logits for each token of each candidate, in order: the row that predicts it."""

    @abstractmethod
    def write(self, network: Any, writers: Sequence[Writer]) -> None:
        """Advance the writers until at least one is done. The others may come again, with new ones beside them."""


class SharedPrefixes(Pass):
    """Prompts come in sorted order, so the last one is all that later ones can share."""

    def __init__(self) -> None:
        self._tree = PrefixTree()
        self._paths: dict[Writer, Path] = {}  # of the unfinished replies, up to their last token but one
        self._last_prompt = self._tree.add([])
        self._size_when_cleared = 0

    def candidate_logits(self, network: Any, prompts: Sequence[Encoded]) -> torch.Tensor:
        nodes: list[int] = []
        for prompt in prompts:
            self._last_prompt = path = self._tree.add(prompt.ids)
            for candidate in prompt.candidates:
                nodes += self._tree.extend(path[:], candidate[:-1])[len(path) - 1 :]
        logits = self._tree.logits(network, nodes)
        self._clear()
        return logits

    def write(self, network: Any, writers: Sequence[Writer]) -> None:
        for writer in writers:
            if writer not in self._paths:
                self._last_prompt = self._tree.add(writer.job.prompt.ids)
                self._paths[writer] = self._last_prompt[:]
        going_on = list(range(len(writers)))
        while len(going_on) == len(writers):
            nodes = [self._tree.extend(self._paths[writer], writer.tokens[-1:])[-1] for writer in writers]
            going_on = advance(writers, self._tree.logits(network, nodes))
        self._paths = {writers[row]: self._paths[writers[row]] for row in going_on}
        if not going_on or len(self._tree) > _GROWTH * self._size_when_cleared:
            self._clear()

    def _clear(self) -> None:
        self._last_prompt, *paths = self._tree.keep_only([self._last_prompt, *self._paths.values()])
        self._paths = dict(zip(self._paths, paths, strict=True))
        self._size_when_cleared = len(self._tree)


class EncoderDecoder(Pass):
    def candidate_logits(self, network: Any, prompts: Sequence[Encoded]) -> torch.Tensor:
        encoded, mask = self._encode(network, prompts)
        start = network.generation_config.decoder_start_token_id
        pairs = [(owner, candidate) for owner, prompt in enumerate(prompts) for candidate in prompt.candidates]
        rows, row_of = _distinct([(owner, start, *candidate[:-1]) for owner, candidate in pairs])
        owners = [row[0] for row in rows]
        logits = network(
            encoder_outputs=(encoded[owners],),
            attention_mask=mask[owners],
            decoder_input_ids=_padded(network, [row[1:] for row in rows])[0],
            use_cache=False,
        ).logits
        return torch.cat([logits[row, : len(candidate)] for row, (_, candidate) in zip(row_of, pairs, strict=True)])

    def write(self, network: Any, writers: Sequence[Writer]) -> None:
        encoded, mask = self._encode(network, [writer.job.prompt for writer in writers])
        last, cache = [network.generation_config.decoder_start_token_id] * len(writers), None
        while writers:
            output = network(
                encoder_outputs=(encoded,),
                attention_mask=mask,
                decoder_input_ids=torch.tensor(last, device=network.device)[:, None],
                use_cache=True,
                **cache_argument(network, cache),
            )
            rows, cache = advance(writers, output.logits[:, -1]), output.past_key_values
            if 0 < len(rows) < len(writers):
                encoded, mask = encoded[rows], mask[rows]
                cache.batch_select_indices(torch.tensor(rows))
            writers = [writers[row] for row in rows]
            last = [writer.tokens[-1] for writer in writers]

    def _encode(self, network: Any, prompts: Sequence[Encoded]) -> tuple[torch.Tensor, torch.Tensor]:
        ids, mask = _padded(network, [prompt.ids for prompt in prompts])
        return network.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state, mask


class Padded(Pass):
    """Asks nothing of an architecture but what transformers promises for all."""

    def candidate_logits(self, network: Any, prompts: Sequence[Encoded]) -> torch.Tensor:
        pairs = [(prompt.ids, candidate) for prompt in prompts for candidate in prompt.candidates]
        rows, row_of = _distinct([(*prompt, *candidate[:-1]) for prompt, candidate in pairs])
        ids, mask = _padded(network, rows)
        shortest = min(len(prompt) for prompt, _ in pairs)
        kept = ids.shape[1] - shortest + 1
        options = {"logits_to_keep": kept} if "logits_to_keep" in inspect.signature(network.forward).parameters else {}
        logits = network(input_ids=ids, attention_mask=mask, use_cache=False, **options).logits[:, -kept:]
        spans = zip(row_of, pairs, strict=True)
        return torch.cat(
            [logits[row, len(prompt) - shortest :][: len(candidate)] for row, (prompt, candidate) in spans]
        )

    def write(self, network: Any, writers: Sequence[Writer]) -> None:
        # A network that cannot be told its positions, as a recurrent one, may be misled by padding on the left.
        can_pad = "position_ids" in inspect.signature(network.forward).parameters
        for batch in [writers] if can_pad else [[writer] for writer in writers]:
            self._generate(network, batch)

    def _generate(self, network: Any, writers: Sequence[Writer]) -> None:
        def choose(ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            rows = [row for row, writer in enumerate(writers) if not writer.done]
            going_on = advance([writers[row] for row in rows], logits[rows])
            chosen = torch.zeros_like(logits)
            for row in (rows[position] for position in going_on):
                chosen[row, writers[row].tokens[-1]] = 1
            return chosen

        def all_done(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            return torch.full([len(writers)], all(writer.done for writer in writers), device=ids.device)

        ids, mask = _padded(network, [writer.job.prompt.ids for writer in writers], side="left")
        # A checkpoint's own sampling defaults would be settings that no run records.
        shipped, network.generation_config = network.generation_config, GenerationConfig()
        try:
            network.generate(
                input_ids=ids,
                attention_mask=mask,
                max_new_tokens=writers[0].max_tokens,
                logits_processor=[choose],
                stopping_criteria=[all_done],
            )
        finally:
            network.generation_config = shipped


class Alone(Padded):
    """For one prompt, so long that the position encoding depends on the length of the longest row in a pass."""

    def candidate_logits(self, network: Any, prompts: Sequence[Encoded]) -> torch.Tensor:
        [prompt], logits = prompts, []
        for _, alike in groupby(prompt.candidates, len):
            logits.append(super().candidate_logits(network, [replace(prompt, candidates=list(alike))]))
            self._reset(network)
        return torch.cat(logits)

    def write(self, network: Any, writers: Sequence[Writer]) -> None:
        super().write(network, writers)
        self._reset(network)

    def _reset(self, network: Any) -> None:
        """Dynamic scaling keeps the frequencies of the longest row that it has seen, until it sees a short one."""
        network(input_ids=_padded(network, [[0]])[0], use_cache=False)


def _distinct(sequences: Sequence[tuple[int, ...]]) -> tuple[list[tuple[int, ...]], list[int]]:
    """Candidates that differ only in their last token, as letters do, need one row between them."""
    rows: dict[tuple[int, ...], int] = {}
    row_of = [rows.setdefault(sequence, len(rows)) for sequence in sequences]
    return list(rows), row_of


def _padded(network: Any, sequences: Sequence[Tokens], side: str = "right") -> tuple[torch.Tensor, torch.Tensor]:
    """The padding is masked, so any token will do for it."""
    rows = [torch.tensor(sequence, dtype=torch.long) for sequence in sequences]
    ids = pad_sequence(rows, batch_first=True, padding_side=side)
    mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True, padding_side=side)
    return ids.to(network.device), mask.to(network.device)


class Engine:
    """Holds no network, so that only the weights module keeps one alive."""

    def __init__(self, needed: weights.Weights, tokenizer: Any, decoding: Decoding, share_prefixes: bool) -> None:
        network = weights.network(needed)
        self._weights = needed
        self._decoding = decoding
        self._tokenizer = tokenizer
        self._decode = decoder(tokenizer)
        self._seq2seq = network.config.is_encoder_decoder
        self._rope_limit = architecture.rope_limit(network.config)
        with weights.turn(needed):
            self.shares_prefixes = share_prefixes and prefix_tree.supports(network)
        self._pass = self._new_pass()
        self._writers: dict[Job, Writer] = {}  # of the unfinished replies
        ends = network.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id}

    def run(self, jobs: Sequence[Job]) -> dict[Job, Reply]:
        """Answers at least one job. An unfinished reply goes on if its job is in the next batch."""
        long = next((job for job in jobs if self._length(job) > self._rope_limit), None)
        way, batch = (Alone(), [long]) if long else (self._pass, jobs)
        self._writers = {job: self._writers[job] for job in jobs if job in self._writers}
        try:
            with torch.inference_mode():
                return self._score(way, batch) if batch[0].prompt.candidates else self._generate(way, batch)
        except FloatingPointError as error:
            raise UserError("The model's output is not a number. Try model.dtype=bfloat16 or float32.") from error
        except RuntimeError as error:
            if not weights.is_out_of_memory(error):
                raise
        del way  # outside the handler, whose traceback holds on to the batch's tensors too
        self.forget()
        raise MemoryError

    def forget(self) -> None:
        """Free the prefixes that were kept for later batches. Unfinished replies start again."""
        self._pass, self._writers = self._new_pass(), {}
        torch.cuda.empty_cache()

    def _new_pass(self) -> Pass:
        return EncoderDecoder() if self._seq2seq else SharedPrefixes() if self.shares_prefixes else Padded()

    @cached_property
    def _vocabulary(self) -> Any:
        return vocabulary_of(self._tokenizer)

    def _length(self, job: Job) -> int:
        """The most tokens that go through the network for this job."""
        return len(job.prompt.ids) + max(map(len, job.prompt.candidates), default=self._decoding.max_tokens) - 1

    def _writer(self, job: Job) -> Writer:
        writer = Writer(job, self._decoding, self._ends, self._decode, self._seq2seq)
        # A thought is no JSON, and T5's vocabulary has no braces.
        if job.schema and not (job.prompt.thinking or self._seq2seq) and self._vocabulary:
            writer.constraint = Constraint(self._vocabulary, job.schema)
        return writer

    def _generate(self, way: Pass, jobs: Sequence[Job]) -> dict[Job, Reply]:
        self._writers |= {job: self._writer(job) for job in jobs if job not in self._writers}
        way.write(weights.network(self._weights), [self._writers[job] for job in jobs])
        return {job: self._writers.pop(job).reply() for job in jobs if self._writers[job].done}

    def _score(self, way: Pass, jobs: Sequence[Job]) -> dict[Job, Reply]:
        prompts = [job.prompt for job in jobs]
        logits = way.candidate_logits(weights.network(self._weights), prompts)
        tokens = [token for prompt in prompts for candidate in prompt.candidates for token in candidate]
        logprobs = logits.log_softmax(-1, dtype=torch.float32)[range(len(tokens)), tokens]
        if not logprobs.isfinite().all():
            raise FloatingPointError
        each = iter(logprobs.tolist())
        return {
            job: Reply(
                logprobs=tuple(sum(islice(each, len(candidate))) for candidate in job.prompt.candidates),
                input_tokens=len(job.prompt.ids),
                output_tokens=0,
            )
            for job in jobs
        }
