"""Laying training rows out as a batch, and reading the logits of their answers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from harness.adapt.lora.job import Tokens

IGNORED = -100  # the label of a token that carries no loss
PACKED_TOKENS = 2048  # beyond this, a packed row's square mask costs more than padding does

Batch = dict[str, Any]
Layout = Callable[[Sequence[Tokens]], Batch]


def padded(rows: Sequence[Tokens]) -> Batch:
    inputs = [prompt + answer for prompt, answer in rows]
    return _padded(inputs, [[IGNORED] * len(prompt) + answer for prompt, answer in rows])


def encoder_decoder(rows: Sequence[Tokens]) -> Batch:
    return _padded([prompt for prompt, _ in rows], [answer for _, answer in rows])


def packed(rows: Sequence[Tokens], dtype: torch.dtype) -> Batch:
    """All rows in one, with what their starts have in common there once, and logits only where there is a label.

    Each token sees its own row alone, so the loss is that of the padded batch. A chat template's system
    text can be half of a row.
    """
    nodes: dict[tuple[int, int], int] = {}  # (parent, token) → position in the packed row
    paths = []
    for prompt, answer in rows:
        path = [-1]
        for token in (prompt + answer)[:-1]:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(torch.tensor(path[1:]))
    if len(nodes) > PACKED_TOKENS:
        return padded(rows)
    positions = torch.empty(len(nodes), dtype=torch.long)
    hidden = torch.ones(len(nodes), len(nodes), dtype=torch.bool)
    for places in paths:
        positions[places] = torch.arange(len(places))
        hidden[places[:, None], places] = positions[places] > positions[places, None]
    labels = torch.tensor([[token for _, answer in rows for token in answer]])
    return {
        "input_ids": torch.tensor([[token for _, token in nodes]]),
        "position_ids": positions[None],
        # Additive, because eager attention would silently misread a boolean mask.
        "attention_mask": (hidden.to(dtype) * torch.finfo(dtype).min)[None, None],
        "logits_to_keep": torch.cat([places[-len(answer) :] for places, (_, answer) in zip(paths, rows, strict=True)]),
        "labels": labels,
        "shift_labels": labels,  # tells the trainer to count all of them
    }


def answer_logits(network: Any, batch: Batch, seq2seq: bool) -> torch.Tensor:
    """One line for each answer token, in the rows' order, whatever the layout."""
    unsent = ("rows", "shift_labels", *(() if seq2seq else ("labels",)))
    logits = network(**{name: value for name, value in batch.items() if name not in unsent}).logits
    wanted = (batch["labels"] != IGNORED).to(logits.device)
    return (logits[wanted] if seq2seq or "logits_to_keep" in batch else logits[:, :-1][wanted[:, 1:]]).float()


def _padded(inputs: Sequence[list[int]], labels: Sequence[list[int]]) -> Batch:
    def grid(lines: Sequence[list[int]], filler: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(line) for line in lines], batch_first=True, padding_value=filler)

    mask = grid([[1] * len(line) for line in inputs], 0)
    return {"input_ids": grid(inputs, 0), "attention_mask": mask, "labels": grid(labels, IGNORED)}
