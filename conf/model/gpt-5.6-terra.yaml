# A reasoning model: no temperature is sent, so its replies vary from draw to draw.
defaults:
  - openai
  - _self_

name: gpt-5.6-terra
temperature: null
max_tokens: 4096  # hidden reasoning counts too
max_tokens_name: max_completion_tokens
prompt_cache: breakpoint
prices:
  cache_write_factor: 1.25
