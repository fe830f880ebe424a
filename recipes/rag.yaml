# @package _global_
# python -m harness recipe=rag task=newterm model=llama3
# Puts retrieved passages into the prompt, and compares the model without and with them.
defaults:
  - /rag: default
  - /forgetting: default

recipe:
  name: rag
  _target_: harness.adapt.study.study
  dry_run: true  # it can do one
  remedies: [rag]
