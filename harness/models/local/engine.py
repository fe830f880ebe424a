"""Running one batch through a network: generating replies, or scoring given ones."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from harness.models.local.decoding import Decoding, StopStrings, TokenChooser
from harness.models.local.jobs import Job
from harness.records import Reply, Status
from harness.thinking import stop_position


class Engine:
    def __init__(self, network: Any, tokenizer: Any, decoding: Decoding) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._decoding = decoding
        self._seq2seq = network.config.is_encoder_decoder
        shipped = network.generation_config
        ends = shipped.eos_token_id if isinstance(shipped.eos_token_id, list) else [shipped.eos_token_id]
        self._ends = sorted({*ends, tokenizer.eos_token_id} - {None})
        self._pad = tokenizer.pad_token_id if tokenizer.pad_token_id is not None else [*self._ends, 0][0]
        # Only the token ids are kept: a checkpoint's own sampling defaults would be settings that no run records.
        network.generation_config = GenerationConfig(
            bos_token_id=shipped.bos_token_id,
            decoder_start_token_id=shipped.decoder_start_token_id,
            eos_token_id=self._ends or None,
            pad_token_id=self._pad,
        )

    def run(self, jobs: Sequence[Job]) -> list[Reply]:
        try:
            with torch.inference_mode():
                return self._score(jobs) if jobs[0].prompt.candidates else self._generate(jobs)
        except RuntimeError as error:
            if not any(sign in str(error) for sign in ("out of memory", "can't allocate memory")):
                raise
        # Outside the handler, whose traceback holds on to the batch's tensors.
        torch.cuda.empty_cache()
        raise MemoryError

    def _generate(self, jobs: Sequence[Job]) -> list[Reply]:
        ids, mask = self._padded([job.prompt.ids for job in jobs], left=not self._seq2seq)
        start = 1 if self._seq2seq else ids.shape[1]
        stops = StopStrings(jobs, self._decoding.stop, start, self._decode)
        output = self._network.generate(
            input_ids=ids,
            attention_mask=mask,
            do_sample=False,
            max_new_tokens=self._decoding.max_tokens,
            logits_processor=[TokenChooser(jobs, self._decoding, start, prompt_is_context=not self._seq2seq)],
            stopping_criteria=[stops],
        )
        return [
            self._written(job, output[row, start:].tolist()[: stops.stopped_after.get(row)])
            for row, job in enumerate(jobs)
        ]

    def _written(self, job: Job, tokens: list[int]) -> Reply:
        end = next((position for position, token in enumerate(tokens) if token in self._ends), None)
        text = self._decode(tokens[:end])
        stop = stop_position(text, self._decoding.stop, job.prompt.thinking)
        return Reply(
            text=text[:stop],
            status=Status.CUT_OFF if end is None and stop is None else Status.OK,
            input_tokens=len(job.prompt.ids),
            output_tokens=len(tokens[:end]),
        )

    def _decode(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=True)

    def _score(self, jobs: Sequence[Job]) -> list[Reply]:
        sums = iter(self._seq2seq_sums(jobs) if self._seq2seq else self._causal_sums(jobs))
        replies = []
        for job in jobs:
            logprobs = tuple(next(sums) for _ in job.prompt.candidates)
            if all(map(math.isfinite, logprobs)):
                replies.append(Reply(logprobs=logprobs, input_tokens=len(job.prompt.ids), output_tokens=0))
            else:
                problem = "The model's output is not a number. Try model.dtype=bfloat16 or float32."
                replies.append(Reply(status=Status.ERROR, error=problem))
        return replies

    def _causal_sums(self, jobs: Sequence[Job]) -> list[float]:
        pairs = [(job.prompt.ids, candidate) for job in jobs for candidate in job.prompt.candidates]
        # Candidates that differ only in their last token, as letters do, share one sequence.
        rows: dict[tuple[int, ...], int] = {}
        row_of = [rows.setdefault((*prompt, *candidate[:-1]), len(rows)) for prompt, candidate in pairs]
        ids, mask = self._padded(list(rows), left=False)
        first_read = min(len(prompt) for prompt, _ in pairs) - 1
        kept = ids.shape[1] - first_read
        can_skip = "logits_to_keep" in inspect.signature(self._network.forward).parameters
        options = {"logits_to_keep": kept} if can_skip else {}
        logits = self._network(input_ids=ids, attention_mask=mask, use_cache=False, **options).logits[:, -kept:]
        return [
            _logprob(logits[row, len(prompt) - 1 - first_read :], candidate)
            for row, (prompt, candidate) in zip(row_of, pairs, strict=True)
        ]

    def _seq2seq_sums(self, jobs: Sequence[Job]) -> list[float]:
        ids, mask = self._padded([job.prompt.ids for job in jobs], left=False)
        encoded = self._network.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        start = self._network.generation_config.decoder_start_token_id
        pairs = [(owner, candidate) for owner, job in enumerate(jobs) for candidate in job.prompt.candidates]
        rows: dict[tuple[int, tuple[int, ...]], int] = {}
        row_of = [rows.setdefault((owner, (start, *candidate[:-1])), len(rows)) for owner, candidate in pairs]
        owners = [owner for owner, _ in rows]
        logits = self._network(
            encoder_outputs=(encoded[owners],),
            attention_mask=mask[owners],
            decoder_input_ids=self._padded([tokens for _, tokens in rows], left=False)[0],
            use_cache=False,
        ).logits
        return [_logprob(logits[row], candidate) for row, (_, candidate) in zip(row_of, pairs, strict=True)]

    def _padded(self, sequences: Sequence[Sequence[int]], left: bool) -> tuple[torch.Tensor, torch.Tensor]:
        width = max(map(len, sequences))
        ids = torch.full((len(sequences), width), self._pad)
        mask = torch.zeros_like(ids)
        for row, sequence in enumerate(sequences):
            span = slice(width - len(sequence), width) if left else slice(len(sequence))
            ids[row, span] = torch.tensor(sequence)
            mask[row, span] = 1
        return ids.to(self._network.device), mask.to(self._network.device)


def _logprob(logits: torch.Tensor, tokens: list[int]) -> float:
    """The log-probability of the tokens, given logits that start at the position which predicts the first."""
    return logits[: len(tokens)].float().log_softmax(-1)[range(len(tokens)), tokens].sum().item()
