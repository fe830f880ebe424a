# @package _global_
# python -m harness recipe=track runs=[DIR_A,DIR_B]
# Mirrors runs into MLflow that were made with tracking=false, or while its server was down.
runs: ???
recipe:
  name: track
  _target_: harness.recipes.track.track
  axes: []
