defaults:
  - hf
  - _self_

name: HuggingFaceTB/SmolLM2-1.7B-Instruct
max_tokens: 128
