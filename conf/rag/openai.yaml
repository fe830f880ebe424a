# OpenAI's embeddings, with no torch. Needs OPENAI_API_KEY; OPENAI_BASE_URL names a compatible server.
defaults:
  - bm25
  - _self_

embeddings: openai:text-embedding-3-small
