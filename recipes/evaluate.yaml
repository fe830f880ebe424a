# @package _global_
# python -m harness task=coma prompt=FEW_SHOT_GOLD model=llama3
recipe:
  name: evaluate
  _target_: harness.runs.evaluation.evaluate
  dry_run: true  # it can do one
