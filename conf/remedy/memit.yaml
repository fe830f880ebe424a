# python -m harness recipe=memit task=newterm model=llama3
# Writes the meanings into several layers.
defaults:
  - /editing/shared@_here_
  - _self_

_target_: harness.adapt.editing.remedy.Memit
prefixes: 5  # of each length; the search sees the question after each of them, and bare
prefix_lengths: [10]
joint: true  # writes a group's edits in one update; false: one after another
preservation: null  # λ: higher disturbs other text less, and edits less. null: published, scaled to the width
