# @package _global_
# python -m harness task=coma prompt=FEW_SHOT_GOLD model=llama3
# The default: asks the model, and judges and scores its replies.
recipe:
  name: evaluate
  _target_: harness.runs.evaluation.evaluate
  dry_run: true  # it can do one
