# What ROME and MEMIT have in common. For MEMIT, type `memit` in place of `rome`.
# For layers, steps, weight_decay and clamp, null is the value that EasyEdit publishes for the model's family, or else for Llama.
# EasyEdit covers Qwen, GPT-2 and Llama, and a run's edits.json records the values that were used.

group_size: null  # null: one model with all the edits; or a model for each group of so many terms
shuffle: true  # edits in the seeded order that retention uses, which then costs no further edits; false: as listed

question: What does "{{ term }}" mean?
paraphrase: Give the meaning of "{{ term }}" in plain words.  # only ever asked, never edited
target: '{{ meanings | join("; ") }}'

# The search
layers: null  # counted from 0; the published ones are scaled to the model's depth
steps: null  # of the search for each edit
learning_rate: 0.5
weight_decay: null
clamp: null  # the longest δ, as a multiple of the state that it is added to; higher edits more surely, and disturbs more
kl_factor: 0.0625
stop_loss: 0.05
openers: [The, Therefore, Because, I, You]  # start the prefixes, and the default corpus

# Key statistics
corpus: null  # a text file, a table, or a folder of them, of up to 512 MiB. null: text that the model itself writes
corpus_column: text
corpus_tokens: 200000  # should be several times the width of the MLP

# Measuring
embedder: sentence-transformers/all-mpnet-base-v2
max_tokens: 128  # of a definition
retention_window: 25  # the first and the latest so many edits are asked again
retention_step: 25  # each time that so many more are in force
retention_limit: 200  # up to this many; 0 skips retention
