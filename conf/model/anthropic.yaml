# Anthropic's API: model=anthropic model.name=NAME
defaults:
  - hosted/shared@_here_
  - _self_

_target_: harness.models.hosted.anthropic_model.AnthropicModel
key_env: auto  # the variable that holds the key. auto: the provider's, such as ANTHROPIC_API_KEY, and none for another address
prompt_cache: true
prices:
  cache_read_factor: 0.1
  cache_write_factor: 1.25
  batch_factor: 0.5
