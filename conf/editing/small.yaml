# What the presets for small models on a CPU have in common.
steps: 20
prefixes: 1
prefix_lengths: [5]
corpus_tokens: 6144
embedder: sentence-transformers/all-MiniLM-L6-v2
max_tokens: 64
retention_window: 4
retention_step: 4
retention_limit: 24
