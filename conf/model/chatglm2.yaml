# Its own code no longer loads in transformers 5. Serve it from an environment of its own, as with
#     `vllm serve THUDM/chatglm2-6b --trust-remote-code --host 127.0.0.1`
# Add `--chat-template FILE` if the server asks for one.
defaults:
  - openai
  - _self_

name: THUDM/chatglm2-6b
base_url: http://localhost:8000/v1
key_env: SERVER_API_KEY  # if the server wants one
max_tokens: 512
window: 8192
