# What model=vllm, model=ollama and model=llama_cpp share.
defaults:
  - /model/openai@_here_
  - _self_

_target_: harness.models.hosted.server.ServerModel
key_env: SERVER_API_KEY  # if the server wants one
max_tokens_name: max_tokens
prompt_cache: none  # these servers cache prefixes unasked
logprobs: true
prompt_logprobs: false  # true if the server scores a prompt as vLLM does, which allows prompt.answer=likelihood
cuts_prompts: false  # true checks long prompts, for a server that cuts them without a word
timeout: 600  # requests may wait in the server's queue
