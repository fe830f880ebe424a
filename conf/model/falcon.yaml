defaults:
  - hf
  - _self_

name: tiiuae/falcon-7b-instruct
fallback_template: falcon
max_tokens: 512
stop: ["\nUser"]  # it goes on to write the next turn
