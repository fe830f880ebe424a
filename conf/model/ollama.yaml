# After `ollama pull NAME`: model=ollama model.name=NAME
defaults:
  - hosted/server@_here_
  - _self_

base_url: http://localhost:11434/v1
cuts_prompts: true
concurrency: 4
