# @package _global_
# python -m harness recipe=rome task=newterm model=llama3
# Writes each meaning into one layer, and compares the model before and after.
defaults:
  - /rome: default
  - /forgetting: default

recipe:
  name: rome
  _target_: harness.adapt.study.study
  dry_run: true  # it can do one
  remedies: [rome]
