"""Answering one batch: generating replies, or scoring given ones."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

import torch

from harness.errors import UserError
from harness.models.local import prefix_tree, weights
from harness.models.local.decoding import Decoding, Writer
from harness.models.local.jobs import Job
from harness.models.local.passes import EncoderDecoder, Padded, Pass, SharedPrefixes
from harness.records import Reply


class Engine:
    """Holds no network, so that only the weights module keeps one alive."""

    def __init__(self, needed: weights.Weights, tokenizer: Any, decoding: Decoding, share_prefixes: bool) -> None:
        network = weights.network(needed)
        self._weights = needed
        self._decoding = decoding
        self._decode = partial(tokenizer.decode, skip_special_tokens=True)
        self._seq2seq = network.config.is_encoder_decoder
        self.shares_prefixes = share_prefixes and prefix_tree.supports(network.config)
        self._pass = self._new_pass()
        ends = network.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id}

    def run(self, jobs: Sequence[Job]) -> list[Reply]:
        try:
            with torch.inference_mode():
                return self._score(jobs) if jobs[0].prompt.candidates else self._generate(jobs)
        except FloatingPointError as error:
            raise UserError("The model's output is not a number. Try model.dtype=bfloat16 or float32.") from error
        except RuntimeError as error:
            if not any(sign in str(error) for sign in ("out of memory", "can't allocate memory")):
                raise
        # Outside the handler, whose traceback holds on to the batch's tensors.
        self.forget()
        raise MemoryError

    def forget(self) -> None:
        """Free the prefixes that were kept for later batches."""
        self._pass = self._new_pass()
        torch.cuda.empty_cache()

    def _new_pass(self) -> Pass:
        return EncoderDecoder() if self._seq2seq else SharedPrefixes() if self.shares_prefixes else Padded()

    def _generate(self, jobs: Sequence[Job]) -> list[Reply]:
        writers = [Writer(job, self._decoding, self._ends, self._decode, self._seq2seq) for job in jobs]
        self._pass.write(weights.network(self._weights), writers)
        return [writer.reply() for writer in writers]

    def _score(self, jobs: Sequence[Job]) -> list[Reply]:
        prompts = [job.prompt for job in jobs]
        logits = self._pass.candidate_logits(weights.network(self._weights), prompts)
        tokens = [token for prompt in prompts for candidate in prompt.candidates for token in candidate]
        logprobs = logits.log_softmax(-1, dtype=torch.float32)[range(len(tokens)), tokens]
        if not logprobs.isfinite().all():
            raise FloatingPointError
        each = iter(logprobs.tolist())
        return [
            Reply(
                logprobs=tuple(sum(islice(each, len(candidate))) for candidate in prompt.candidates),
                input_tokens=len(prompt.ids),
                output_tokens=0,
            )
            for prompt in prompts
        ]
