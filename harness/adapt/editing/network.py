"""A causal network as editing sees it: tokens, the states inside a layer, and text that it writes itself."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from harness.adapt.editing.layout import layout_of
from harness.adapt.editing.plan import Fact
from harness.errors import require
from harness.models.local import edits
from harness.models.local.chat import ChatFormat
from harness.models.local.prefix_tree import cache_argument
from harness.models.local.weights import is_out_of_memory
from harness.records import Message

ROWS_PER_PASS = 16
_PROBE = "The old bridge over the river"
_PROBE_SIZE = 8  # times the layer's output, so that rounding in half precision is small beside it
_PROBE_TOLERANCE = 0.05


@dataclass(frozen=True)
class Line:
    """A context and the target after it, as tokens."""

    ids: list[int]
    subject: int  # the position of the subject's last token
    target: int  # the position of the target's first


class States(NamedTuple):
    key: torch.Tensor  # the input of the MLP's output projection
    value: torch.Tensor  # its output
    block: torch.Tensor  # the layer's output


class _DeepEnough(Exception):
    pass


class Network:
    def __init__(self, module: Any, tokenizer: Any) -> None:
        require(tokenizer.is_fast, "Editing finds a term by its offsets, which need a tokenizer.json.")
        self.module = module
        self._tokenizer = tokenizer
        self._layout = layout_of(module)
        self.blocks = [module.get_submodule(path) for path in self._layout.blocks]
        self._gains: dict[int, float | None] = {}
        self.rows_per_pass = ROWS_PER_PASS  # halved after running out of memory
        self.recomputes = False  # after running out of memory: a search keeps no activations, and computes them twice
        self.window: int = getattr(module.config.get_text_config(), "max_position_embeddings", None) or sys.maxsize
        self._start = ChatFormat(tokenizer, None, {}, seq2seq=False).encode([Message(role="user", content="")]).ids

    def tokens(self, text: str) -> list[int]:
        return self._start + self._encode(text).input_ids

    def line(self, fact: Fact, prefix: str = "") -> Line:
        context = prefix + fact.question
        encoded = self._encode(f"{context} {fact.target}")
        subject, target = (
            len(self._start) + sum(start < end for start, _ in encoded.offset_mapping)
            for end in (len(prefix) + fact.subject_end, len(context))
        )
        ids = self._start + encoded.input_ids
        require(
            len(ids) <= self.window,
            f"The edit of {fact.term!r} has {len(ids)} tokens, but the window is {self.window}. Shorten its meaning.",
        )
        return Line(ids, subject - 1, target)

    def change(self, layer: int, values: torch.Tensor, keys: torch.Tensor) -> edits.Factors:
        """ΔW = values @ keys.T, for the shape in which this architecture stores W."""
        left, right = (keys, values) if self._layout.transposed else (values, keys)
        return edits.factors_of(self._projection(layer), left, right)

    def projection(self, layer: int) -> Any:
        return self.module.get_submodule(self._projection(layer))

    def gain(self, layer: int) -> float | None:
        """The factor by which a change to the MLP's output reaches the layer's, as Granite's 0.22. None if it is
        normalised on the way, as in Gemma. The first call makes a trial edit, which must act where it should."""
        if layer not in self._gains:
            self._gains[layer] = self._probed_gain(layer)
        return self._gains[layer]

    def states(self, rows: Sequence[list[int]], layers: Sequence[int]) -> dict[int, States]:
        """By layer, as rows × positions × width. Padding follows a row, where no token of it can see it."""
        projected: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        found: dict[int, States] = {}

        def after_projection(layer: int, _: Any, inputs: Any, output: torch.Tensor) -> None:
            # Some networks flatten the rows for the MLP, and some add to its output in place.
            projected[layer] = inputs[0].reshape(*ids.shape, -1), output.clone().view(*ids.shape, -1)

        def after_block(layer: int, _: Any, __: Any, output: Any) -> None:
            require(layer in projected, f"This network does not run {self._projection(layer)}, so it cannot be edited.")
            found[layer] = States(*projected[layer], output[0] if isinstance(output, tuple) else output)
            if layer == max(layers):
                raise _DeepEnough

        ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        with torch.no_grad(), ExitStack() as hooks, suppress(_DeepEnough):
            for layer in layers:
                hooks.enter_context(self.projection(layer).register_forward_hook(partial(after_projection, layer)))
                hooks.enter_context(self.blocks[layer].register_forward_hook(partial(after_block, layer)))
            self.module(input_ids=ids.to(self.module.device), use_cache=False)
        return found

    def in_passes(
        self, rows: Sequence[list[int]], layers: Sequence[int]
    ) -> Iterator[tuple[Sequence[list[int]], dict[int, States]]]:
        """Some of the rows at a time, with their states."""
        while batch := rows[: self.rows_per_pass]:
            try:
                states = self.states(batch, layers)
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self.rows_per_pass = len(batch) // 2
                continue
            yield batch, states
            rows = rows[len(batch) :]

    def at_subject(self, lines: Sequence[Line], layer: int) -> States:
        """One row for each line, in float64 on the CPU."""
        parts = [
            [each[range(len(batch)), [len(row) - 1 for row in batch]].cpu() for each in states[layer]]
            for batch, states in self.in_passes([line.ids[: line.subject + 1] for line in lines], [layer])
        ]
        return States(*(torch.cat(rows).double() for rows in zip(*parts, strict=True)))

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def sample(self, openers: Sequence[str], length: int, seed: int, top_k: int | None = None) -> list[str]:
        """For each opener, a text of so many tokens that starts with it."""
        rows = [self.tokens(opener) for opener in openers]
        generator, cache = torch.Generator().manual_seed(seed), None
        for position in range(min(len(self._start) + length, self.window) - 1):
            output = self.module(
                input_ids=torch.tensor([[row[position]] for row in rows], device=self.module.device),
                use_cache=True,
                **cache_argument(self.module, cache),
            )
            logits, cache = output.logits[:, -1].float().cpu(), output.past_key_values
            logits[:, [token for token in self._tokenizer.all_special_ids if token < logits.shape[1]]] = -torch.inf
            if top_k:
                logits[logits < logits.topk(top_k).values[:, -1:]] = -torch.inf
            drawn = torch.multinomial(logits.softmax(-1), 1, generator=generator)
            for row, token in zip(rows, drawn.flatten().tolist(), strict=True):
                if len(row) == position + 1:  # else it is still within its opener
                    row.append(token)
        return self._tokenizer.batch_decode(rows, skip_special_tokens=True)

    def _probed_gain(self, layer: int) -> float | None:
        ids = self.tokens(_PROBE)[: self.window]
        line = Line(ids, subject=len(ids) - 1, target=len(ids))
        key, value, block = (each[0] for each in self.at_subject([line], layer))
        noise = torch.randn(len(value), generator=torch.Generator().manual_seed(0), dtype=value.dtype)
        delta = noise * _PROBE_SIZE * max(block.norm(), value.norm()) / noise.norm()
        moved = []
        for factor in (1, -2):
            change = self.change(layer, factor * delta[:, None], key[:, None] / (key @ key))
            with edits.in_force(self.module, change):
                after = self.at_subject([line], layer)
            moved.append((after.block[0] - block) / factor)
            require(
                _is_near((after.value[0] - value) / factor, delta) and moved[-1].any(),
                f"A trial edit of {self._projection(layer)} did not move its output as it should, so this network "
                "cannot be edited. In half precision, try model.dtype=float32.",
            )
        gain = round(float(moved[0] @ delta / (delta @ delta)), 3)
        return gain if all(_is_near(each, gain * delta) for each in moved) else None

    def _projection(self, layer: int) -> str:
        return f"{self._layout.blocks[layer]}.{self._layout.projection}"

    def _encode(self, text: str) -> Any:
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True)


def _is_near(found: torch.Tensor, wanted: torch.Tensor) -> bool:
    return bool((found - wanted).norm() < _PROBE_TOLERANCE * wanted.norm())
