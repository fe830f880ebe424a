# Runs no model on this machine, and so needs no torch. The card says what was skipped.
defaults:
  - default
  - _self_

embedder:
  name: null
scorer:
  name: null
