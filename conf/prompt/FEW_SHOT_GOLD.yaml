# The term's meaning and five worked examples.
defaults:
  - BASE
  - _self_

name: FEW_SHOT_GOLD
meaning: gold
shots: 5
