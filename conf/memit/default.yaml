# MEMIT with the published settings. conf/editing/shared.yaml has the rest of them.
defaults:
  - /editing/shared@_here_
  - _self_

_target_: harness.adapt.editing.remedy.Memit
prefixes: 5  # of each length; the search sees the question after each of them, and bare
prefix_lengths: [10]
joint: false  # true writes a group's edits in one update, not one after another
preservation: null  # λ: higher disturbs other text less, and edits less. null: published, scaled to the width
