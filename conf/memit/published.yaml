# The settings of NewTerm++: a model for each term, which cannot be deployed.
defaults:
  - default
  - _self_

group_size: 1
shuffle: false
joint: false
