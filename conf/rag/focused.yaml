# For a glossary: only the best entry, in the wording and place of GOLD. Further passages distract a model.
defaults:
  - cpu
  - _self_

top: 1
layout: meanings
