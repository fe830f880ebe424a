# @package _global_
# python -m harness recipe=remedies experiment=cpu data=sample task.terms=12
# Every remedy in its form for a small model on a CPU.
defaults:
  - override /model: smollm
  - override /lora: cpu
  - override /rome: cpu
  - override /memit: cpu
  - override /rag: cpu

task:
  templates: [0]
prompt:
  answer: likelihood  # a model of this size cannot pick letters
