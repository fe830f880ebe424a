# The sizes and prompt of NewTerm++, with open models in place of OpenAI's and Cohere's. Wants a GPU.
defaults:
  - default
  - _self_

embeddings: sentence-transformers/all-mpnet-base-v2
candidates: 500
top: 5
layout: list
