# @package _global_
# python -m harness recipe=sequential task=coma model=llama3 recipe.a=[prompt=BASE] recipe.b=[prompt=GOLD]
# Asks two settings cluster by cluster, and stops as soon as it is known which is better, or that they are equal.
recipe:
  name: sequential
  _target_: harness.recipes.sequential.sequential
  axes: [task]
  a: []  # what the first setting changes in the command, as you would type it
  b: []  # and the second
  margin: 0.05  # a smaller difference counts as equal
  step: 4  # clusters asked between two looks; more is faster, and may ask a few more than needed
  typed: []  # filled in with the command's own overrides
