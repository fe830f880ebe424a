"""Which modules of a network get an adapter."""

from collections.abc import Sequence

from harness.errors import UserError
from harness.models.local import weights

# The first family whose modules are all there is taken.
_FAMILIES = {
    "Llama, Mistral, Qwen2 and later": ("q_proj", "k_proj", "v_proj", "o_proj"),
    "Qwen-7B": ("attn.c_attn", "attn.c_proj", "mlp.w1", "mlp.w2", "mlp.c_proj"),
    "GPT-2": ("attn.c_attn", "attn.c_proj"),
    "Falcon, GPT-NeoX": ("query_key_value", "dense"),
    "T5": ("q", "k", "v", "o"),
}


def target_modules(needed: weights.Weights, chosen: Sequence[str] | str | None) -> list[str]:
    """Names as PEFT takes them: each stands for all modules whose path ends in it. Loads no weights."""
    paths = _projections(needed)
    endings = sorted({path.rpartition(".")[2] for path in paths})

    def missing(names: Sequence[str]) -> list[str]:
        return [name for name in names if not any(f".{path}".endswith(f".{name}") for path in paths)]

    if chosen == "all-linear":
        chosen = endings
    found = chosen or next((names for names in _FAMILIES.values() if not missing(names)), None)
    mend = f"Use lora.modules=all-linear, or choose from: {', '.join(endings)}."
    if not found:
        raise UserError(f"LoRA has no usual modules for the architecture of {needed.checkpoint.location}. {mend}")
    if absent := missing(found):
        raise UserError(f"lora.modules: {needed.checkpoint.location} has no layer '{absent[0]}' to adapt. {mend}")
    return list(found)


def _projections(needed: weights.Weights) -> list[str]:
    """The paths of all linear layers but the output head."""
    import torch
    import transformers

    config = weights.pretrained("AutoConfig", needed)
    kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    try:
        with torch.device("meta"):
            skeleton = kind.from_config(config, trust_remote_code=needed.trust_remote_code)
    except ValueError as error:
        raise UserError(f"{needed.checkpoint.location} is not a language model that can be trained.") from error
    return [
        path
        for path, module in skeleton.named_modules()
        if isinstance(module, torch.nn.Linear | transformers.pytorch_utils.Conv1D)
        and module is not skeleton.get_output_embeddings()
    ]
