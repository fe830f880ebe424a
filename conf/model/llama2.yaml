# Gated: accept its terms on the Hub and set HF_TOKEN.
defaults:
  - hf
  - _self_

name: meta-llama/Llama-2-7b-chat-hf
max_tokens: 512
