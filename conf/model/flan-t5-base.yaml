defaults:
  - hf
  - _self_

name: google/flan-t5-base
max_tokens: 64
