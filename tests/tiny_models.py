"""Tiny random models of real architectures, with a byte-level tokenizer that adds a start token; and asking them."""

import asyncio

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from harness.records import Request

SMOLLM, FLAN = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
BOS, EOS = 0, 1
_TURNS = "{% for m in messages %}[{{ m.role }}] {{ m.content }}{{ eos_token }}{% endfor %}"
_OPEN_REPLY = "{% if add_generation_prompt %}[assistant]{% endif %}"
TEMPLATE = "{{ bos_token }}" + _TURNS + _OPEN_REPLY
REFUSES_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + TEMPLATE
DROPS_SYSTEM = TEMPLATE.replace("in messages", "in messages if m.role != 'system'")

_DECODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
_LLAMA_LIKE = {**_DECODER, "intermediate_size": 64, "num_key_value_heads": 2}
_HEADS = {**_LLAMA_LIKE, "head_dim": 8, "pad_token_id": None}
_SLIDING = {**_HEADS, "sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
_SHAPES = {
    "llama": _LLAMA_LIKE,
    "mistral": {**_LLAMA_LIKE, "sliding_window": None},
    "qwen2": _LLAMA_LIKE,
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "qwen3": {**_LLAMA_LIKE, "head_dim": 8},
    "smollm3": {**_LLAMA_LIKE, "pad_token_id": None, "no_rope_layers": [1, 0]},
    "phi3": {**_LLAMA_LIKE, "pad_token_id": None},
    "gpt_neox": {**_DECODER, "intermediate_size": 64},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "falcon": _DECODER,
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "granite": {**_LLAMA_LIKE, "residual_multiplier": 0.22, "embedding_multiplier": 2.0, "logits_scaling": 2.0},
    "gemma2": {**_SLIDING, "final_logit_softcapping": 3.0, "tie_word_embeddings": False},
    "gemma3": _SLIDING,
    "gemma4": {
        **_SLIDING,
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "pad_token_id": EOS,
        "global_head_dim": 16,
        "vocab_size_per_layer_input": 300,
        "hidden_size_per_layer_input": 8,
    },
    "olmo3": _SLIDING,
    "lfm2": {**_LLAMA_LIKE, "layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False},
    "mistral3": {**_HEADS, "model_type": "mistral", "sliding_window": None},
    "qwen3_vl": {**_HEADS, "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}},
    "qwen3_5": {
        **_HEADS,
        "layer_types": ["linear_attention", "full_attention"],
        **{f"linear_{kind}_head_dim": 8 for kind in ("key", "value")},
        **{f"linear_num_{kind}_heads": 2 for kind in ("key", "value")},
    },
    "gpt_oss": {**_SLIDING, **_EXPERTS},
    "qwen3_moe": {**_HEADS, **_EXPERTS, "moe_intermediate_size": 16},
    "llama4": {**_HEADS, **_EXPERTS, "intermediate_size_mlp": 64, "no_rope_layers": [1, 0]},
    "deepseek_v3": {
        **_DECODER,
        **{"intermediate_size": 64, "moe_intermediate_size": 16, "num_key_value_heads": 4, "first_k_dense_replace": 1},
        **{"n_routed_experts": 4, "num_experts_per_tok": 2, "n_group": 1, "topk_group": 1},
        **dict.fromkeys(["kv_lora_rank", "q_lora_rank", "qk_rope_head_dim", "qk_nope_head_dim", "v_head_dim"], 8),
    },
}
_TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_QWEN_TOWER = {"hidden_size": 16, "intermediate_size": 16, "depth": 1, "num_heads": 2, "out_hidden_size": 32}
# These families publish their language model with an image encoder beside it.
_VISION = {
    "gemma3": _TOWER,
    "gemma4": {**_TOWER, "num_key_value_heads": 2, "head_dim": 8, "position_embedding_size": 16},
    "llama4": {**_TOWER, **dict.fromkeys(["vision_output_dim", "projector_input_dim", "projector_output_dim"], 16)},
    "mistral3": {**_TOWER, "head_dim": 8},
    "qwen3_vl": {**_QWEN_TOWER, "deepstack_visual_indexes": []},
    "qwen3_5": _QWEN_TOWER,
}


def save_tiny_model(folder, architecture="llama", template=TEMPLATE, window=2048, seed=0, specials=(), **changes):
    vocabulary = {token: id for id, token in enumerate(["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())])}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", BOS)])
    # It has no pad token, and would pad on the right.
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>")
    tokenizer.add_tokens(list(specials), special_tokens=True)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)

    torch.manual_seed(seed)
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": BOS, "eos_token_id": EOS}
    if architecture == "t5":
        shape = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
        config = transformers.T5Config(**tokens, **shape, decoder_start_token_id=BOS)
        network = transformers.AutoModelForSeq2SeqLM.from_config(config)
    else:
        # Large weights, so that the output really depends on the prompt.
        shape = tokens | _SHAPES[architecture] | {"initializer_range": 0.3, "max_position_embeddings": window} | changes
        kind = transformers.AutoModelForCausalLM
        if architecture in _VISION:
            untied = {"tie_word_embeddings": False}
            shape = {"text_config": shape | untied, "vision_config": _VISION[architecture].copy(), **untied}
            shape, kind = shape | {"initializer_range": 0.3}, transformers.AutoModelForImageTextToText
        network = kind.from_config(transformers.AutoConfig.for_model(architecture, **shape))
    network.save_pretrained(folder)
    return folder


def save_tiny_reranker(folder):
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghijklmnopqrstuvwxyz", "the", "of", "to"]
    transformers.BertTokenizer(vocab={token: id for id, token in enumerate(vocabulary)}).save_pretrained(folder)
    shape = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(vocabulary), num_labels=1, initializer_range=0.3, **shape)
    torch.manual_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    return folder


def save_adapter(base, folder, seed=0, trained=True):
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(seed)
    config = LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=not trained)
    get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), config).save_pretrained(folder)
    return folder


def user(text):
    return ({"role": "user", "content": text},)


def ask(model, *requests):
    async def gather():
        asked = (Request(messages=user(r)) if isinstance(r, str) else r for r in requests)
        return await asyncio.gather(*map(model.reply, asked))

    return asyncio.run(gather())
