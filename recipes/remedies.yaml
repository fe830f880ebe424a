# @package _global_
# python -m harness recipe=remedies task=newterm model=llama3 model@teacher=claude-sonnet-5-6
# Every remedy that the model allows, in one table: the share of the gap closed, forgetting and cost.
defaults:
  - /forgetting: default

recipe:
  name: remedies
  _target_: harness.adapt.study.study
  dry_run: true  # it can do one
  remedies: [lookup, lora, distill, rome, memit, rag]
