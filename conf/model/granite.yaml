# Needs about 6 GB in bfloat16, and 11 GB in float32.
defaults:
  - hf
  - _self_

name: ibm-granite/granite-3.3-2b-instruct
dtype: bfloat16
max_tokens: 256
