# @package _global_
# python -m harness recipe=quacer_pairs task=quacer data=sample out=pairs
# Writes pairs.tsv for recipe=agreement, with each answer's aliases as right and the other options as wrong.
recipe:
  name: quacer_pairs
  _target_: harness.recipes.quacer_pairs.write_pairs
  axes: [task]
  show_aliases: false  # false gives the checker only the usual name, so that it has to recognise the others
