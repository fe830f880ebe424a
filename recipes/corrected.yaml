# @package _global_
# python -m harness recipe=corrected runs=[DIR] labels=FILE
# The accuracy that people would have given a run, from its judge's verdicts and labels on a random part.
runs: ???
labels: null  # a judgment file; null draws the random part and exports it for labelling
recipe:
  name: corrected
  _target_: harness.recipes.checking.corrected.corrected
  axes: []
  sample: 100  # how many answers to draw
  assume_random: false  # true turns the refusal of a part that does not look random into a warning
