"""The target search: the vector δ which, added at the subject's last token, makes the model give the target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint
from transformers import DynamicCache

from harness.adapt.editing.network import Line, Network
from harness.adapt.editing.plan import Plan
from harness.errors import require
from harness.models.local import architecture, prefix_tree
from harness.models.local.prefix_tree import cache_argument

Place = tuple[int, int]  # a line, and a position in it


@dataclass(frozen=True)
class Found:
    delta: torch.Tensor
    steps: int
    first_loss: float  # of the target alone, in nats a token
    last_loss: float


@dataclass(frozen=True)
class Goal:
    """One term's part in a search."""

    lines: Sequence[Line]
    probe: list[int]  # the subject alone
    origin: torch.Tensor  # h₀ in the plan's last layer, or a row of it for each layer


def search(network: Network, goals: Sequence[Goal], plan: Plan) -> list[Found]:
    """Each goal has a δ and a loss of its own, and Adam treats each value apart, so they share only the passes."""
    origins = torch.stack([torch.atleast_2d(goal.origin) for goal in goals]).float().to(network.module.device)
    shifted = shifter(network, goals, plan.layers[-origins.shape[1] :])
    sizes = origins.norm(dim=-1, keepdim=True)
    deltas = torch.zeros_like(origins, requires_grad=True)
    optimiser = torch.optim.Adam([deltas], lr=plan.learning_rate)
    found: dict[int, Found] = {}
    for step in range(1, plan.steps + 1):
        surprises, drifts = shifted.losses(deltas)
        lengths = (deltas.norm(dim=-1, keepdim=True) / sizes**2).mean((1, 2)).to(drifts.device)
        losses = surprises + plan.kl_factor * drifts + plan.weight_decay * lengths
        require(
            losses.isfinite().all(),
            "The search's loss is not a number. Try model.dtype=float32, or a smaller group_size.",
        )
        if step == 1:
            first = surprises.tolist()
        for number, goal in enumerate(goals):
            if number not in found and (losses[number] < plan.stop_loss or step == plan.steps):
                delta = deltas[number].detach().to("cpu", copy=True).view(goal.origin.shape)
                found[number] = Found(delta, step, first[number], surprises[number].item())
        if len(found) == len(goals):
            break
        optimiser.zero_grad()
        losses.sum().backward(inputs=[deltas])  # so no weight gets a gradient
        optimiser.step()
        with torch.no_grad():
            deltas *= (plan.clamp * sizes / deltas.norm(dim=-1, keepdim=True)).clamp(max=1)
    return [found[number] for number in range(len(goals))]


def shifter(network: Network, goals: Sequence[Goal], layers: Sequence[int]) -> "Shifted":
    config = network.module.config
    packs = (
        max(len(line.ids) for goal in goals for line in goal.lines) <= architecture.plain_length(config)
        and not getattr(config.get_text_config(), "num_kv_shared_layers", 0)  # these need the layers below to run
        and prefix_tree.supports(network.module)
    )
    return (Packed if packs else Padded)(network, goals, layers)


class Shifted(ABC):
    """The lines and the probes, with a δ added to the MLP's output in some layers, where an edit will put it."""

    def __init__(self, network: Network, goals: Sequence[Goal], layers: Sequence[int]) -> None:
        self._network, self._layers = network, layers
        lines = [line for goal in goals for line in goal.lines]
        # A line's last token is only predicted. A probe ends at its subject.
        self._rows = [*(line.ids[:-1] for line in lines), *(goal.probe for goal in goals)]
        self._subjects = [*(line.subject for line in lines), *(len(goal.probe) - 1 for goal in goals)]
        owners = [*(number for number, goal in enumerate(goals) for _ in goal.lines), *range(len(goals))]
        asked = [(row, p) for row, line in enumerate(lines) for p in range(line.target - 1, len(line.ids) - 1)]
        self._targets = [lines[row].ids[position + 1] for row, position in asked]
        self._targets_of_each = [sum(len(line.ids) - line.target for line in goal.lines) for goal in goals]
        column = {place: number for number, place in enumerate(self._lay_out())}
        subjects = [column[place] for place in enumerate(self._subjects)]
        self._read = [*(column[place] for place in asked), *subjects[len(lines) :]]
        self._at_subject = torch.zeros(len(column), len(goals))  # which goal's δ each token gets, if any
        self._at_subject[subjects, owners] = 1
        self._unshifted: torch.Tensor | None = None

    @abstractmethod
    def _lay_out(self) -> list[Place]:
        """Prepares the network's input, and returns the place of each token in it."""

    @abstractmethod
    def _run(self) -> Any:
        """The network's output."""

    def losses(self, deltas: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each goal: its targets' mean loss, and KL(p_δ ‖ p₀) at its probe. The first call, with δ = 0, gives p₀.

        `deltas` is goals × layers × width.
        """
        network = self._network
        with ExitStack() as stack:
            for layer, own in zip(self._layers, deltas.unbind(1), strict=True):
                shift = partial(self._shift, own / (network.gain(layer) or 1))
                stack.enter_context(network.projection(layer).register_forward_hook(shift))
            for block in network.blocks[self._layers[-1] + 1 :] if network.recomputes else ():
                stack.enter_context(_running(block, partial(_recomputed, block.forward)))
            # The network's own last steps run, since some scale or cap the logits. Only the wanted rows enter them.
            stack.enter_context(network.module.get_output_embeddings().register_forward_pre_hook(self._select))
            logprobs = self._run().logits[0].float().log_softmax(-1)
        probed = logprobs[len(self._targets) :]
        if self._unshifted is None:
            self._unshifted = probed.detach().clone()
        surprises = -logprobs[range(len(self._targets)), self._targets]
        means = torch.stack([own.mean() for own in surprises.split(self._targets_of_each)])
        return means, (probed.exp() * (probed - self._unshifted)).sum(-1)

    def _shift(self, deltas: torch.Tensor, _: Any, __: Any, output: torch.Tensor) -> torch.Tensor:
        return output + (self._at_subject.to(deltas) @ deltas).to(output).view_as(output)

    def _select(self, _: Any, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return inputs[0].flatten(0, 1)[None, self._read]


class Padded(Shifted):
    """A plain pass, which any causal network takes. Padding follows a line, where no token of it can see it."""

    def _lay_out(self) -> list[Place]:
        self._ids = pad_sequence([torch.tensor(row) for row in self._rows], batch_first=True)
        return [(row, position) for row in range(len(self._rows)) for position in range(self._ids.shape[1])]

    def _run(self) -> Any:
        module = self._network.module
        return module(input_ids=self._ids.to(module.device), use_cache=False)


class Packed(Shifted):
    """δ cannot reach the layers below it or the positions before it. Those are computed once, and each step runs
    only the later layers on the later positions, in one unpadded row."""

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def _lay_out(self) -> list[Place]:
        subjects, module = list(enumerate(self._subjects)), self._network.module
        before = [(row, position) for row, subject in subjects for position in range(subject)]
        after = [(row, position) for row, subject in subjects for position in range(subject, len(self._rows[row]))]
        self._cache = _Before()
        if before:
            module(**self._arguments(before, before), logits_to_keep=1)
        self._cache.complete = True
        self._inputs = self._arguments(after, before + after)
        self._below = self._network.blocks[: self._layers[0]]
        self._outputs: list[Any] = []
        if self._below:
            with self._below[-1].register_forward_hook(lambda _, __, output: self._outputs.append(output)):
                module(**self._inputs, logits_to_keep=1)
        return after

    def _run(self) -> Any:
        with ExitStack() as stack:
            for block in self._below:
                stack.enter_context(_running(block, lambda *_, **__: self._outputs[0]))
            return self._network.module(**self._inputs)

    def _arguments(self, places: list[Place], visible: list[Place]) -> dict[str, Any]:
        module = self._network.module
        (rows, positions), (seen_rows, seen_positions) = (
            torch.tensor(each, device=module.device).T for each in (places, visible)
        )
        hidden = (rows[:, None] != seen_rows) | (positions[:, None] < seen_positions)
        return {
            "input_ids": torch.tensor([[self._rows[row][position] for row, position in places]], device=module.device),
            "position_ids": positions[None],
            "attention_mask": (hidden.to(module.dtype) * torch.finfo(module.dtype).min)[None, None],
            "use_cache": True,
            **cache_argument(module, self._cache),
        }


class _Before(DynamicCache):  # type: ignore[misc]
    """The attention keys and values of the positions before the subject. Once complete, it never grows."""

    def __init__(self) -> None:
        super().__init__()
        self.complete = False
        self._kept: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any) -> Any:
        if layer in self._kept:
            return tuple(torch.cat(pair, 2) for pair in zip(self._kept[layer], (keys, values), strict=True))
        if not self.complete:
            self._kept[layer] = keys, values
        return keys, values


@contextmanager
def _running(block: Any, forward: Callable[..., Any]) -> Iterator[None]:
    own = vars(block).get("forward")  # accelerate gives a block on another device a forward of its own
    block.forward = forward
    try:
        yield
    finally:
        del block.forward
        if own:
            block.forward = own


def _recomputed(forward: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    return checkpoint(partial(forward, **options), *arguments, use_reentrant=False)
