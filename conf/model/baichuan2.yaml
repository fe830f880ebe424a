# Its own code no longer loads in transformers 5, and vLLM dropped its architecture after 0.23.0.
# Serve it from an environment of its own, as with
#     `pip install "vllm==0.23.0"` and then
#     `vllm serve baichuan-inc/Baichuan2-7B-Chat --trust-remote-code --host 127.0.0.1`
# Add `--chat-template FILE` if the server asks for one.
defaults:
  - openai
  - _self_

name: baichuan-inc/Baichuan2-7B-Chat
base_url: http://localhost:8000/v1
key_env: SERVER_API_KEY  # if the server wants one
max_tokens: 512
window: 4096
