# Google's Gemini, through its OpenAI-compatible address: model=gemini model.name=NAME
defaults:
  - openai
  - _self_

base_url: https://generativelanguage.googleapis.com/v1beta/openai
key_env: GEMINI_API_KEY
max_tokens: 4096  # hidden reasoning counts too
prompt_cache: none  # it caches by itself, and refuses fields that it does not know
