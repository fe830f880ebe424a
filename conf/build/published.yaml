# The stages, selection and helper models of the NewTerm paper. Add build.frequency.source and your cut-off.
defaults:
  - default
  - _self_

items_per_term: 1
categories: [new words not deduced, new phrases not deduced, frequently word not deduced]
frequency:
  cutoff: "2023-03-31"
candidates_per_item: 4
embedder:
  name: whaleloops/phrase-bert
  coma: sentence-transformers/all-mpnet-base-v2
scorer:
  name: meta-llama/Llama-2-7b-hf
skip_hardest: true
top_up: true
