# python -m harness recipe=rag task=newterm model=llama3
# Puts retrieved passages into the prompt. Its models are small enough for a CPU.
_target_: harness.adapt.retrieval.remedy.Retrieval
source: glossary  # glossary, documents, saved (search results), searxng or brave
path: null  # a file, a folder or a list of them; for source=glossary, null is the benchmark's own
chunk_tokens: 256  # estimated; a glossary entry is never split

bm25: true
match_stop_words: true  # false: BM25 ignores a question's English stop words, but for no, nor and not
embeddings: sentence-transformers/all-MiniLM-L6-v2  # an id or folder, openai:MODEL, or null
embedding_price: null  # per million tokens, for openai:MODEL
reranker: cross-encoder/ms-marco-MiniLM-L6-v2  # an id or folder, or null
candidates: 20  # reranked for each search; most of the time goes here

top: null  # passages in the prompt; null: a glossary's best entry, since more distract a model, or else 5
layout: null  # meanings: as GOLD gives one; list: names the term and lists them; null: meanings for a glossary
show: question  # whose passages those are: the search by question, by term, or both in turn

web:  # for source=searxng and source=brave
  base_url: null  # SearXNG's address
  key_env: null  # the variable with the key, if source=brave goes to another address than Brave's
  hits: 10  # pages fetched for each query
  timeout: 15  # seconds for a page, redirects included
  max_bytes: 2000000  # for a page, after decompression
  allow_private: []  # private networks that pages may come from, as [10.0.0.0/8]
  refresh: none  # failed fetches the pages that failed again; all searches anew
