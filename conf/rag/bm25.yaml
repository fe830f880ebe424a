# Words alone: no model, no key and no torch.
defaults:
  - default
  - _self_

embeddings: null
reranker: null
