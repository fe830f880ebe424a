defaults:
  - hf
  - _self_

name: Qwen/Qwen3-8B
chat_options:
  enable_thinking: false  # true needs a model.max_tokens in the thousands
max_tokens: 512
