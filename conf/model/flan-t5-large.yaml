defaults:
  - hf
  - _self_

name: google/flan-t5-large
max_tokens: 64
