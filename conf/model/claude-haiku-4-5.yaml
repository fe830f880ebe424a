# It takes a temperature, as Claude models up to 4.6 do.
defaults:
  - anthropic
  - _self_

name: claude-haiku-4-5
max_tokens: 512
