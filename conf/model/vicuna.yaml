defaults:
  - hf
  - _self_

name: lmsys/vicuna-7b-v1.5
fallback_template: vicuna
max_tokens: 512
