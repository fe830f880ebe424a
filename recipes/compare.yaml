# @package _global_
# python -m harness recipe=compare runs=[DIR_A,DIR_B]
# Compares runs, with a leaderboard and paired tests. Each is a run's folder, a sweep's folder or an MLflow run id.
runs: ???
recipe:
  name: compare
  _target_: harness.recipes.compare.compare_runs
  axes: []
  pairs: auto  # in a sweep, runs that differ in one setting; all: every pair; first: each against the first
