"""Which of a network's weights an adapter goes on."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from harness.adapt.lora.settings import Training
from harness.errors import UserError, require
from harness.models.local import architecture, weights

# The first family whose modules are all there is taken. Any other network has its attention found by class.
_FAMILIES = {
    "Llama, Mistral, Qwen2 and later": ("q_proj", "k_proj", "v_proj", "o_proj"),
    "Qwen-7B": ("attn.c_attn", "attn.c_proj", "mlp.w1", "mlp.w2", "mlp.c_proj"),
    "GPT-2": ("attn.c_attn", "attn.c_proj"),
    "Falcon, GPT-NeoX": ("query_key_value", "dense"),
    "T5": ("q", "k", "v", "o"),
}
_ROUTERS = ("router", "gate")  # a change to them would send tokens to other experts
_MLP = re.compile(r"mlp|feed_forward|ffn|moe|DenseReluDense|\.fc\d")
_LOWER = 0.4  # of the layers. A word's meaning is built up there, and the layers above then use it as any other's


def target_modules(needed: weights.Weights, settings: Training) -> list[str]:
    """Names as PEFT takes them: each stands for all whose path ends in it. Loads no weights."""
    skeleton, key, name = weights.skeleton(needed), settings.key, needed.checkpoint.location
    modules = architecture.language_modules(skeleton)
    experts = architecture.expert_weights(modules)
    linear = [path for path in architecture.linear_layers(modules) if not (experts and _ending(path) in _ROUTERS)]
    paths = linear + experts
    endings = sorted(set(map(_ending, paths)))
    fix = f"Use {key}.modules=all-linear, or choose from: {', '.join(endings)}."

    if isinstance(settings.modules, str):
        names: Sequence[str] = endings if settings.modules == "all-linear" else _lower_mlps(paths)
    else:
        names = settings.modules or _usual(linear, modules)
    require(names, f"LoRA has no usual modules for the architecture of {name}. {fix}")
    if absent := [own for own in names if not _named(paths, [own])]:
        raise UserError(f"{key}.modules: {name} has no layer '{absent[0]}' to adapt. {fix}")
    chosen = _named(paths, names)
    if set(chosen) & set(experts):
        require(not settings.dropout, f"PEFT has no dropout for the experts of {name}. Use {key}.dropout=0.")
        require(
            architecture.quantisation(skeleton.config) in (None, "mxfp4"),
            f"The experts of {name} are quantised, and cannot take an adapter. Use {key}.modules=null, "
            "which adapts the attention alone.",
        )
    # A short name may also reach into an image encoder, and cannot stand for an expert's weights.
    exact = _named(dict(skeleton.named_modules()), names) == chosen
    targets = list(names) if exact else chosen
    try:
        with skeleton.device:
            with_adapter(skeleton, targets, settings, None)
    except ValueError as error:
        raise UserError(f"PEFT cannot adapt these layers of {name}: {error} Name others in {key}.modules.") from error
    return targets


def with_adapter(network: Any, targets: Sequence[str], settings: Training, revision: str | None) -> Any:
    from peft import LoraConfig, get_peft_model

    from harness.models.local.edits import is_transposed

    parameters = dict(network.named_parameters())
    config = LoraConfig(
        task_type="SEQ_2_SEQ_LM" if network.config.is_encoder_decoder else "CAUSAL_LM",
        r=settings.rank,
        lora_alpha=settings.alpha,
        lora_dropout=settings.dropout,
        target_modules=[name for name in targets if name not in parameters],
        target_parameters=[name for name in targets if name in parameters] or None,
        fan_in_fan_out=any(map(is_transposed, network.modules())),
    )
    return get_peft_model(network, config, revision=revision)


def _usual(linear: Collection[str], modules: dict[str, Any]) -> Sequence[str]:
    for names in _FAMILIES.values():
        if all(_named(linear, [name]) for name in names):
            return names
    return [path for path in linear if "Attention" in type(modules[path.rpartition(".")[0]]).__name__]


def _lower_mlps(paths: Sequence[str]) -> list[str]:
    layers = {path: int(number[1]) for path in paths if (number := re.search(r"\.(\d+)\.", path))}
    depth = max(layers.values(), default=0) + 1
    return [path for path, layer in layers.items() if layer < _LOWER * depth and _MLP.search(path)]


def _named(paths: Iterable[str], names: Sequence[str]) -> list[str]:
    endings = tuple(f".{name}" for name in names)
    return [path for path in paths if f".{path}".endswith(endings)]


def _ending(path: str) -> str:
    return path.rpartition(".")[2]
