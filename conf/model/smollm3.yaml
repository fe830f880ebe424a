# Needs about 7 GB in bfloat16, and 13 GB in float32.
defaults:
  - hf
  - _self_

name: HuggingFaceTB/SmolLM3-3B
dtype: bfloat16
chat_options:
  enable_thinking: false  # true needs prompt.answer=generate, and a model.max_tokens in the thousands
max_tokens: 256
