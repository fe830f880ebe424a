defaults:
  - hf
  - _self_

name: mistralai/Mistral-7B-Instruct-v0.3
max_tokens: 512
