# @package _global_
# python -m harness recipe=gather runs=[SWEEP_DIR]
# Merges a sweep's shards, compares its runs and mirrors them into MLflow, after its own command has gone.
runs: ???
recipe:
  name: gather
  _target_: harness.recipes.gather.gather
  axes: []
