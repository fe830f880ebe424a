# python -m harness recipe=rome task=newterm model=llama3
# Writes each meaning into one layer.
defaults:
  - /editing/shared@_here_
  - _self_

_target_: harness.adapt.editing.remedy.Rome
prefixes: 10  # of each length; the search sees the question after each of them, and bare
prefix_lengths: [5, 10]
statistics: true  # steers the update away from keys that are common in the corpus
