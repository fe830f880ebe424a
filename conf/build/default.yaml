# For a team's glossary: every term is kept, and gets several items in each task.
defaults:
  - /wording@prompts: ${harness.build_wording:${build}}  # build for build=published, else build_sets
  - _self_

_target_: harness.build.settings.Settings
items_per_term: 4  # in each task
tasks: null  # null: coma and csj, which come in sets; all three under a wording without sets; those of build.extend
language: null  # of the items, as in German; null: that of each meaning
columns:  # null: found by their usual names
  term: null
  meaning: null
  aliases: null
  avoid: null
  type: null
  count: count  # read only under frequency.source=column
sheet: null
extend: null  # an earlier benchmark. The terms that have not changed keep its items and reviews

# Selection
categories: []  # none skips selection; or all; or some, like [new words not deduced, rare phrases]
terms_per_category: 100
frequency:
  source: null  # column, corpus, wordfreq or search
  new_up_to: 10  # a term with a count up to this is new
  cutoff: null  # the last day that counts, as in 2023-03-31
  path: null  # the corpus: a file or a folder
  language: en  # for wordfreq
  base_url: https://serpapi.com  # its key is in SERPAPI_API_KEY
  key_env: null  # the variable with the key for any other address
  price: null  # of one search, for budget.cost

# Generation
candidates_per_item: 2  # in sets, the tries at each item; otherwise how many are written to choose from
masked_by: guesser  # drops the COST items that it answers with the term masked: guesser (if named), model or null
joined: null  # true refuses a wording that asks about one candidate at a time, as the paper's does
constrain: true  # holds each reply to its JSON schema, if the model or its server can
attempts: 3  # for each request, while its reply is unusable
temperature: 0.8  # for writing; guessing and filtering use 0
reply_tokens: 1024  # a model whose max_tokens is lower gets this many; null leaves it alone
embedder:
  name: sentence-transformers/all-MiniLM-L6-v2  # or openai:MODEL; null compares spellings
  coma: null  # another for COMA's sentences
  prices: {input: null, output: null}  # of a hosted one, per million tokens

# Choosing among the candidates that are not in sets
scorer:  # the local model for perplexity; takes any setting of model=hf, as in +build.scorer.bits=4
  name: gpt2  # null takes candidates in the order written
skip_hardest: false  # true takes, in COMA and CSJ, the easier half of the hardest 2 x items_per_term
top_up: false  # true fills the places that a term leaves empty with items on other terms of its type
tolerance: 0.05  # how far above chance a rule without a model may score; never less than one item
