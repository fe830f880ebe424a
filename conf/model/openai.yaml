# OpenAI, or any compatible server: model=openai model.name=NAME model.base_url=http://localhost:8000/v1
defaults:
  - hosted/shared@_here_
  - _self_

_target_: harness.models.hosted.openai_model.OpenAIModel
key_env: auto  # the variable that holds the key. auto: the provider's, such as OPENAI_API_KEY, and none for another address
max_tokens_name: auto  # max_completion_tokens for OpenAI itself, max_tokens for other servers
reasoning_effort: null  # none turns thinking off, also with vLLM and Ollama
logprobs: false  # true if the server returns top_logprobs, which allows prompt.answer=letter
prompt_cache: key  # key, breakpoint (gpt-5.6 and later) or none
api_version: null  # for Azure's dated API
