# @package _global_
# python -m harness recipe=audit task=cost year=2022
# Scores rules that need no model on any choice or true/false data, and checks its rows.
# With model=NAME, that model also answers with the terms masked.
recipe:
  name: audit
  _target_: harness.recipes.audit.recipe.audit
  axes: [task]
  typed: []  # filled in with the command's own overrides
  strict: false  # true: exit with status 3 if the data does not pass
