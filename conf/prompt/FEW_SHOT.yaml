# Five worked examples before the question.
defaults:
  - BASE
  - _self_

name: FEW_SHOT
shots: 5
