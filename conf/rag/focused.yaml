# Only the best entry, in the wording and place of GOLD. This is what the default does with a glossary.
defaults:
  - default
  - _self_

top: 1
layout: meanings
