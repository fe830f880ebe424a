# @package _global_
# python -m harness recipe=memit task=newterm model=llama3
# Writes the meanings into several layers, and compares the model before and after.
defaults:
  - /memit: default
  - /forgetting: default

recipe:
  name: memit
  _target_: harness.adapt.study.study
  dry_run: true  # it can do one
  remedies: [memit]
