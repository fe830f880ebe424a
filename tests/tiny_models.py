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
}


def save_tiny_model(folder, architecture="llama", template=TEMPLATE, window=2048, seed=0, **changes):
    vocabulary = {token: id for id, token in enumerate(["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())])}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", BOS)])
    # It has no pad token, and would pad on the right.
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)

    torch.manual_seed(seed)
    tokens = {"vocab_size": len(vocabulary), "bos_token_id": BOS, "eos_token_id": EOS}
    if architecture == "t5":
        shape = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
        config = transformers.T5Config(**tokens, **shape, decoder_start_token_id=BOS)
        network = transformers.AutoModelForSeq2SeqLM.from_config(config)
    else:
        # Large weights, so that the output really depends on the prompt.
        config = transformers.AutoConfig.for_model(
            architecture,
            **tokens,
            **_SHAPES[architecture] | {"initializer_range": 0.3} | changes,
            max_position_embeddings=window,
        )
        network = transformers.AutoModelForCausalLM.from_config(config)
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
