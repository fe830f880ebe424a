"""What a network is made of, read from its config and its modules and not from its family's name."""

import math
from typing import Any


def auto_class(config: Any, text_only: bool = False) -> str:
    """The class of transformers that loads this checkpoint.

    A checkpoint with an image encoder is loaded whole. Its language model alone has other module names, and vLLM
    silently ignores an adapter that was saved under those.
    """
    import transformers

    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and config.get_text_config() is not config
    alone = text_only and type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return "AutoModelForImageTextToText" if sees and not alone else "AutoModelForCausalLM"


def quantisation(config: Any) -> str | None:
    """The method by which the checkpoint itself is quantised, if it is."""
    stated = getattr(config, "quantization_config", None)
    return stated and dict(stated).get("quant_method", "unnamed")


def language_modules(network: Any) -> dict[str, Any]:
    """The modules by their paths, without the output layer and any encoder of images or sound."""
    config = network.config
    whole = config.is_encoder_decoder or config.get_text_config() is config
    inside = set((network if whole else network.get_decoder()).modules()) - {network.get_output_embeddings()}
    return {path: module for path, module in network.named_modules() if module in inside}


def linear_layers(modules: dict[str, Any]) -> dict[str, Any]:
    import torch
    from transformers.pytorch_utils import Conv1D

    return {path: module for path, module in modules.items() if isinstance(module, torch.nn.Linear | Conv1D)}


def expert_weights(modules: dict[str, Any]) -> list[str]:
    """The paths of the parameters in which a mixture of experts stacks one matrix for each expert."""
    return [
        f"{path}.{name}"
        for path, module in modules.items()
        for name, weight in module.named_parameters(recurse=False)
        if weight.ndim == 3 and "Experts" in type(module).__name__
    ]


def sliding_window(config: Any) -> int | None:
    """How many tokens some of the layers see, if they do not see all."""
    text = config.get_text_config()
    slides = "sliding_attention" in (getattr(text, "layer_types", None) or ["sliding_attention"])
    return (slides and getattr(text, "sliding_window", None)) or None


def rope_limit(config: Any) -> float:
    """Past this many tokens, longrope and dynamic scaling change the position encoding of the whole batch."""
    text = config.get_text_config()
    rope = getattr(text, "rope_parameters", None) or {}
    limits = [math.inf]
    for own in [rope, *(by_layer for by_layer in rope.values() if isinstance(by_layer, dict))]:
        if own.get("rope_type") == "longrope":
            limits.append(own["original_max_position_embeddings"])
        elif own.get("rope_type") == "dynamic":
            limits.append(text.max_position_embeddings)
    return min(limits)


def plain_length(config: Any) -> float:
    """Up to this many tokens, each sees all before it, and the other sequences in a batch make no difference."""
    return min(sliding_window(config) or math.inf, rope_limit(config))
