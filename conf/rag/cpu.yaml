# A small embedding model, and few candidates to rerank.
defaults:
  - default
  - _self_

embeddings: sentence-transformers/all-MiniLM-L6-v2
candidates: 20
