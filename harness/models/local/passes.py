"""The ways to take a batch through a network: with shared prefixes, padded, or through an encoder and a decoder."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig

from harness.models.local.chat import Encoded
from harness.models.local.prefix_tree import Path, PrefixTree, cache_argument
from harness.models.local.writer import Tokens, Writer, advance

_GROWTH = 1.5  # finished replies stay in the tree until it has grown by this factor, since clearing copies the rest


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
