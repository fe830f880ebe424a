"""Finding the weights that an edit changes, from the structure of a network."""

import re
from dataclasses import dataclass
from typing import Any

from harness.errors import require
from harness.models.local import architecture

_MLP = re.compile("MLP|FeedForward|FFN", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    blocks: list[str]  # the path of each layer
    highest: int  # the last layer whose output later tokens still attend to, so that an edit there can act
    projection: str  # within a layer: the MLP's output projection
    key_width: int
    transposed: bool  # its weight is stored as keys × values


def layout_of(network: Any) -> Layout:
    """Reads no weight, so a skeleton will do. Raises a UserError for a network that cannot be edited."""
    import torch

    config, modules = network.config.get_text_config(), architecture.language_modules(network)
    kind = network.config.model_type
    require(not network.config.is_encoder_decoder, f"It edits causal models, and {kind} is an encoder-decoder.")
    require(
        not architecture.quantisation(network.config),
        "It starts from plain weights, and this checkpoint is quantised.",
    )
    require(
        not any("Experts" in type(module).__name__ for module in modules.values()),
        f"It edits a layer's one MLP, and {kind} is a mixture of experts.",
    )
    depth = getattr(config, "num_hidden_layers", 0)
    highest = depth - getattr(config, "num_kv_shared_layers", 0) - 2
    require(highest >= 0, "It needs two layers or more, since an edit acts through the layers above it.")
    stacks = (path for path, own in modules.items() if isinstance(own, torch.nn.ModuleList) and len(own) == depth)
    blocks = [f"{stack}.{layer}" for stack in [next(stacks, None)] if stack for layer in range(depth)]
    found = [_output_projection(modules[block], config.hidden_size) for block in blocks]
    require(
        found and all(own and own[0] == found[0][0] for own in found),
        f"It edits the MLP of a layer, and {kind} does not have one in every layer.",
    )
    return Layout(blocks, highest, *found[0])


def _output_projection(block: Any, width: int) -> tuple[Any, ...]:
    """The path, input width and storage order of the widest linear layer that leads from an MLP back to the states."""
    from harness.models.local.edits import is_transposed, stored_shape

    modules, found = dict(block.named_modules()), []
    for path, layer in architecture.linear_layers(modules).items():
        transposed, shape = is_transposed(layer), stored_shape(layer)
        values, keys = reversed(shape) if transposed else shape
        parent = modules[path.rpartition(".")[0]]
        if values == width and (parent is block or _MLP.search(type(parent).__name__)):
            found.append((path, keys, transposed))
    return max(reversed(found), key=lambda own: own[1], default=())
