# Gated: accept its terms on the Hub and set HF_TOKEN.
defaults:
  - hf
  - _self_

name: meta-llama/Meta-Llama-3-8B-Instruct
max_tokens: 512
