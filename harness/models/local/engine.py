"""Answering one batch: generating replies, or scoring given ones. No reply depends on its neighbours in it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import torch

from harness.errors import UserError
from harness.models.local import architecture, prefix_tree, weights
from harness.models.local.chat import decoder
from harness.models.local.grammar import Constraint, vocabulary_of
from harness.models.local.jobs import Job
from harness.models.local.passes import Alone, EncoderDecoder, Padded, Pass, SharedPrefixes
from harness.models.local.writer import Decoding, Writer
from harness.records import Reply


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
