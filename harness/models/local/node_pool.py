"""The keys and values of a prefix tree's nodes, shared by chunks that may be in the network at once."""

import threading
from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache


class NodePool:
    def __init__(self) -> None:
        self._states: dict[tuple[int, int], torch.Tensor] = {}  # (layer, 0 for keys or 1 for values)
        self._capacity = 0
        self.changed = threading.Condition()

    def reserve(self, nodes: int) -> None:
        if nodes > self._capacity:
            self._capacity = nodes + nodes // 4

    def write(self, slot: tuple[int, int], nodes: torch.Tensor, new: torch.Tensor) -> torch.Tensor:
        """Returns the states of all nodes in this slot."""
        states = self._states.get(slot, new[:, :, :0])
        if states.shape[2] < self._capacity:
            spare = new.new_empty(*new.shape[:2], self._capacity - states.shape[2], new.shape[3])
            states = self._states[slot] = torch.cat([states, spare], dim=2)
        return states.index_copy_(2, nodes.to(new.device), new)

    def compact(self, nodes: Sequence[int]) -> None:
        kept = torch.tensor(nodes)
        for states in self._states.values():
            states[:, :, : len(nodes)] = states.index_select(2, kept.to(states.device))


class ChunkCache(DynamicCache):  # type: ignore[misc]
    """To the network, a cache that holds just the nodes that one chunk can see.

    At each layer it waits for the chunk before it, so a chunk can follow another by a single layer.
    """

    def __init__(self, pool: NodePool, before: "ChunkCache | None") -> None:
        super().__init__()
        self._pool, self._before = pool, before
        self._layers_written: float = 0

    def select(self, written: torch.Tensor, visible: torch.Tensor) -> None:
        self._written, self._visible = written, visible

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any) -> Any:
        with self._pool.changed:
            self._pool.changed.wait_for(lambda: self._before is None or self._before._layers_written > layer)
            both = [self._pool.write((layer, kind), self._written, new) for kind, new in enumerate((keys, values))]
            self._reach(layer + 1)
        return tuple(states.index_select(2, self._visible.to(states.device)) for states in both)

    def finish(self) -> None:
        """Also after a failure, so that the next chunk does not wait for ever."""
        self._reach(torch.inf)

    def _reach(self, layers: float) -> None:
        with self._pool.changed:
            self._layers_written = layers
            self._pool.changed.notify_all()
