# It takes a temperature only with reasoning off.
defaults:
  - openai
  - _self_

name: gpt-5.2
reasoning_effort: none
max_tokens: 512
max_tokens_name: max_completion_tokens
