# Puts a made-up word in place of the term: what the question gives away by itself.
defaults:
  - BASE
  - _self_

name: MASKED
masked: true
