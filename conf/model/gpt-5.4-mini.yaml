# It does not reason unless it is told to, as with model.reasoning_effort=medium.
# No temperature is sent, so its replies vary from draw to draw. With reasoning off, model.temperature=0 steadies them.
defaults:
  - openai
  - _self_

name: gpt-5.4-mini
temperature: null
max_tokens: 4096  # leaves room for reasoning
max_tokens_name: max_completion_tokens
