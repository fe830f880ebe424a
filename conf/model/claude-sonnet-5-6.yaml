# It refuses a temperature, so its replies vary from draw to draw.
defaults:
  - anthropic
  - _self_

name: claude-sonnet-5-6
temperature: null
max_tokens: 4096  # hidden reasoning counts too
