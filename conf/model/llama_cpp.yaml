# After `llama-server --model FILE.gguf --port 8080`: model=llama_cpp model.name=NAME
# The server answers to any name, and replies are stored under yours. Give each file a name of its own.
defaults:
  - hosted/server@_here_
  - _self_

base_url: http://localhost:8080/v1
concurrency: 4
