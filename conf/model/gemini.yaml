# Google's Gemini, through its OpenAI-compatible address: model=gemini model.name=NAME
# The key is in GEMINI_API_KEY.
defaults:
  - openai
  - _self_

base_url: https://generativelanguage.googleapis.com/v1beta/openai
temperature: null  # Google advises its default, since a lower one can make Gemini 3 loop or reason worse
max_tokens: 4096  # hidden reasoning counts too
prompt_cache: none  # it caches by itself, and refuses fields that it does not know
