# For a small open generator or a slow machine: few items, one attempt at each, and no torch.
defaults:
  - hosted
  - _self_

tasks: [coma, csj]
items_per_term: 2
candidates_per_item: 1
attempts: 1
temperature: 0.4  # a small model strays from its instructions when it is warmer
reply_tokens: 400
