"""Running many sequences through a causal network so that each distinct prefix is computed once.

The sequences are merged into a tree with one node per token. Nodes go through the network in one
unpadded row, a chunk at a time. A chunk attends only to its own ancestors, whose keys and values
wait in a pool. So the mask stays small however little is shared, and nothing is computed twice.

When replies with little in common each gain a token, they go as one row each, and attend to their own prefix alone.

On a CPU two chunks run at once, each on half of the threads and a layer apart. The small steps
between matrix products divide badly among threads, and this way they overlap the other chunk's products.
"""

import inspect
import math
import sys
import threading
from array import array
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import torch
from transformers import DynamicCache

from harness.models.local import architecture

# Settings under which a token does not see all before it, in a way that our masks lack and a short trial misses.
_LIMITS = ("window_size", "attention_window", "attention_window_size", "attention_chunk_size")
_WINDOW_ON_TRIAL = 4
# Large enough for fast matrix products, small enough that masked-out attention costs little.
CHUNK_ON_CPU, CHUNK_ON_GPU = 256, 1536
# A row for each branch copies a shared prefix for each, which pays up to so many times the distinct nodes.
COPIES_WORTH_ROWS = 1.5

Path: TypeAlias = "array[int]"  # the nodes from the root to the end of a sequence
_passed: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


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

    def compact(self, nodes: np.ndarray) -> None:
        kept = torch.from_numpy(nodes)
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
        """`visible` has a row of nodes for each row of the batch."""
        self._written, self._visible = written, visible

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any) -> Any:
        with self._pool.changed:
            self._pool.changed.wait_for(lambda: self._before is None or self._before._layers_written > layer)
            in_one_row = (new.transpose(0, 1).flatten(1, 2)[None] for new in (keys, values))
            both = [self._pool.write((layer, kind), self._written, new) for kind, new in enumerate(in_one_row)]
            self._reach(layer + 1)
        chosen = (states[0].index_select(1, self._visible.flatten().to(states.device)) for states in both)
        return tuple(states.unflatten(1, self._visible.shape).transpose(0, 1) for states in chosen)

    def finish(self) -> None:
        """Also after a failure, so that the next chunk does not wait for ever."""
        self._reach(torch.inf)

    def _reach(self, layers: float) -> None:
        with self._pool.changed:
            self._layers_written = layers
            self._pool.changed.notify_all()


def supports(network: Any) -> bool:
    """Whether the network gives the same answers through a tree as in plain passes. Each is tried once."""
    config = network.config.get_text_config()
    possible = (
        not network.config.is_encoder_decoder
        and config._attn_implementation in ("sdpa", "eager")
        and not any(getattr(config, name, None) for name in (*_LIMITS, "alibi"))
        and set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
    )
    if possible and network not in _passed:
        with _short_window(config):
            _passed[network] = _agrees_with_plain_passes(network)
        if not _passed[network]:
            print(
                f"Note: this {network.config.model_type} network did not give the same answers with shared prefixes "
                "as without, so it runs in padded batches, which are slower.",
                file=sys.stderr,
            )
    return possible and _passed[network]


@contextmanager
def _short_window(config: Any) -> Iterator[None]:
    """Narrows a sliding window, so that a few tokens reach its edge."""
    if window := architecture.sliding_window(config):
        config.sliding_window = _WINDOW_ON_TRIAL
    try:
        yield
    finally:
        if window:
            config.sliding_window = window


@torch.inference_mode()  # type: ignore[untyped-decorator]
def _agrees_with_plain_passes(network: Any) -> bool:
    """Two branches in one chunk, a third in the next, and then a token more on two. A network that ignores the
    mask, the positions or the pool, as a recurrent one does, then sees other tokens than it should."""
    vocabulary = network.get_input_embeddings().weight.shape[0]
    tokens = torch.randint(vocabulary // 4, vocabulary // 2, [32], generator=torch.Generator().manual_seed(0)).tolist()
    sequences = [tokens[:16], [*tokens[:2], *tokens[16:28]], [*tokens[:3], *tokens[28:30]]]
    sequences += [[*sequences[0], tokens[30]], [*sequences[1], tokens[31]]]
    tree = PrefixTree()
    try:
        rounds = (sequences[:2], sequences[2:3], sequences[3:])
        shared = [tree.logits(network, [tree.add(sequence)[-1] for sequence in own]) for own in rounds]
    except torch.OutOfMemoryError:
        raise
    except Exception:  # an architecture can reject these arguments in any way
        return False
    rows = (torch.tensor([own], device=network.device) for own in sequences)
    plain = [network(input_ids=row, use_cache=False).logits[0, -1] for row in rows]
    ours, theirs = (logits.float().log_softmax(-1) for logits in (torch.cat(shared), torch.stack(plain)))
    difference = ((ours - theirs).std(-1) / theirs.std(-1)).max().item()
    return difference < (1e-4 if network.dtype == torch.float32 else 0.05)


class PrefixTree:
    def __init__(self) -> None:
        self._pool = NodePool()
        self._children: dict[tuple[int, int], int] = {}  # (parent, token) → node
        self._tokens: list[int] = []
        self._places: list[tuple[Path, int]] = []  # for each node: a path through it, and its depth
        self._computed = 0  # nodes are numbered as they are added, so parents come first

    def __len__(self) -> int:
        return len(self._tokens)

    def add(self, tokens: Sequence[int]) -> Path:
        return self.extend(array("q"), tokens)

    def extend(self, path: Path, tokens: Sequence[int]) -> Path:
        """Lengthen this path in place."""
        for token in tokens:
            node = self._children.setdefault((path[-1] if path else -1, token), len(self._tokens))
            if node == len(self._tokens):
                self._tokens.append(token)
                self._places.append((path, len(path)))
            path.append(node)
        return path

    def logits(self, network: Any, nodes: Sequence[int]) -> torch.Tensor:
        """The next-token logits at these nodes, one row each. Computes all nodes added since the last call."""
        wanted = set(nodes)
        pending = sorted(wanted.union(range(self._computed, len(self._tokens))))
        size = CHUNK_ON_CPU if network.device.type == "cpu" else CHUNK_ON_GPU
        lanes = 2 if len(pending) > size and _takes_two_threads(network) else 1
        self._pool.reserve(len(self._tokens))
        passes, cache = [], None
        for chunk in np.array_split(pending, lanes * math.ceil(len(pending) / size / lanes)):
            cache = ChunkCache(self._pool, before=cache)
            passes.append(partial(self._forward, network, chunk.tolist(), wanted, cache))
        found = _in_two_lanes(passes) if lanes == 2 else [forward() for forward in passes]
        self._computed = len(self._tokens)
        return torch.cat(found)[np.searchsorted(sorted(wanted), nodes)]

    def keep_only(self, paths: Sequence[Path]) -> list[Path]:
        """Forget all but these paths, which must be computed. Returns them with their nodes' new numbers."""
        tokens, self._children, self._tokens, self._places = self._tokens, {}, [], []
        kept = [self.add([tokens[node] for node in path]) for path in paths]
        old = np.empty(len(self), dtype=np.int64)
        old[np.concatenate(kept)] = np.concatenate(paths)
        self._pool.compact(old)
        self._computed = len(self)
        return kept

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def _forward(self, network: Any, chunk: list[int], wanted: set[int], cache: ChunkCache) -> torch.Tensor:
        try:
            read, device = [row for row, node in enumerate(chunk) if node in wanted], network.device
            visible, sees, distance = self._ancestry(chunk)
            copies = len(chunk) * sees.sum(1).max() / len(visible)
            apart = len(read) == len(chunk) > 1 and copies <= COPIES_WORTH_ROWS * _heads_per_key(network.config)
            if apart:
                visible, sees, distance = self._own_prefixes(chunk)
            else:
                visible, sees, distance = visible[None], sees[None], distance[None]
            cache.select(written=torch.tensor(chunk, device=device), visible=torch.from_numpy(visible).to(device))
            tokens, positions = [self._tokens[node] for node in chunk], [self._places[node][1] for node in chunk]
            logits = network(
                input_ids=torch.tensor(tokens, device=device).view(len(visible), -1),
                position_ids=torch.tensor(positions, device=device).view(len(visible), -1),
                attention_mask=_masks(network, sees, distance),
                # A list, since a tensor would be on the first device, and the last layer may be on another.
                logits_to_keep=read if read and not apart else [0],
                use_cache=True,
                **cache_argument(network, cache),
            ).logits
            return logits.flatten(0, 1)[: len(read)]
        finally:
            cache.finish()

    def _own_prefixes(self, chunk: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same as `_ancestry`, for a batch with one node in each row. A short row is padded with its own node."""
        places = [self._places[node] for node in chunk]
        distance = np.array([depth for _, depth in places])[:, None] - np.arange(max(depth for _, depth in places) + 1)
        visible = np.array(chunk)[:, None].repeat(distance.shape[1], 1)
        for row, (path, depth) in zip(visible, places, strict=True):
            row[:depth] = path[:depth]
        return visible, distance[:, None] >= 0, distance[:, None]

    def _ancestry(self, chunk: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes that the chunk can see, which of them each of its nodes does, and how many tokens back they are."""
        places = [self._places[node] for node in chunk]
        ends = {id(path): (path, depth) for path, depth in places}  # the last of a path's nodes is its deepest
        branches = [path[: depth + 1] for path, depth in ends.values()]
        lengths, nodes = np.array(list(map(len, branches))), np.concatenate(branches)
        seen = np.bincount(nodes) > 0
        visible, columns = np.flatnonzero(seen), (seen.cumsum() - 1)[nodes]
        on_branch = np.zeros((len(branches), len(visible)), dtype=bool)
        on_branch[np.arange(len(branches)).repeat(lengths), columns] = True
        depths = np.empty(len(visible), dtype=np.int32)
        depths[columns] = np.arange(len(nodes)) - (lengths.cumsum() - lengths).repeat(lengths)
        distance = np.array([depth for _, depth in places], dtype=np.int32)[:, None] - depths
        numbers = {key: number for number, key in enumerate(ends)}
        return visible, on_branch[[numbers[id(path)] for path, _ in places]] & (distance >= 0), distance


def _heads_per_key(config: Any) -> int:
    """In one row, transformers copies the keys for each head that shares them. In separate rows it does not."""
    heads, keys = (getattr(config.get_text_config(), f"num_{kind}_heads", None) for kind in ("attention", "key_value"))
    return heads // keys if isinstance(heads, int) and isinstance(keys, int) else 1


def _masks(network: Any, sees: np.ndarray, distance: np.ndarray) -> Any:
    """One mask, or one for each type of layer if only some have a sliding window."""

    def additive(mask: np.ndarray) -> torch.Tensor:  # eager attention would silently misread a boolean one
        bias = torch.zeros(mask.shape, dtype=network.dtype, device=network.device)
        return bias.masked_fill_(torch.from_numpy(~mask).to(bias.device), torch.finfo(bias.dtype).min)[:, None]

    if not (window := architecture.sliding_window(network.config)):
        return additive(sees)
    near = additive(sees & (distance < window))
    if "full_attention" in (getattr(network.config.get_text_config(), "layer_types", None) or ()):
        return {"full_attention": additive(sees), "sliding_attention": near}
    return near


def cache_argument(network: Any, cache: Any) -> dict[str, Any]:
    """The argument was renamed, and older versions of transformers silently ignore the new name."""
    return {"cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values": cache}


def _takes_two_threads(network: Any) -> bool:
    """Quantised and offloaded layers change their own state as they run."""
    stateful = getattr(network, "is_quantized", False) or hasattr(network, "_hf_hook")
    return network.device.type == "cpu" and torch.get_num_threads() % 2 == 0 and not stateful


def _in_two_lanes(passes: Sequence[Callable[[], torch.Tensor]]) -> list[torch.Tensor]:
    threads = torch.get_num_threads()

    def take_half() -> None:
        torch.get_num_threads()  # a thread's first question resets its count, so it is asked before
        torch.set_num_threads(threads // 2)

    try:
        with ThreadPoolExecutor(2, initializer=take_half) as lanes:
            started = [lanes.submit(forward) for forward in passes]  # none is cancelled: the next one waits for it
        return [future.result() for future in started]
    finally:
        torch.set_num_threads(threads)  # the count that new threads start with
