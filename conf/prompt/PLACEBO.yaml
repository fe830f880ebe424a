# As GOLD, with another term's meaning: what merely naming the term is worth.
defaults:
  - BASE
  - _self_

name: PLACEBO
meaning: placebo
