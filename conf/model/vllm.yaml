# After `vllm serve NAME --host 127.0.0.1`: model=vllm model.name=NAME
defaults:
  - hosted/server@_here_
  - _self_

base_url: http://localhost:8000/v1
prompt_logprobs: true
concurrency: 64
