# For text that is not English, which the other presets' local models cannot read.
defaults:
  - bm25
  - _self_

embeddings: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
