# States the term and its meaning before the question.
defaults:
  - BASE
  - _self_

name: GOLD
meaning: gold
