# @package _global_
# python -m harness recipe=lora task=newterm model=llama3 model@teacher=claude-sonnet-5-6
# Trains an adapter on sentences with the terms, and compares the model before and after.
defaults:
  - /lora: default
  - /forgetting: default

recipe:
  name: lora
  _target_: harness.adapt.study.study
  dry_run: true  # it can do one
  remedies: [lora]
