# Words alone: no model, no key and no torch.
defaults:
  - default
  - _self_

embeddings: null
reranker: null
match_stop_words: false  # with no reranker, a match on "her" or "was" would reach the prompt
