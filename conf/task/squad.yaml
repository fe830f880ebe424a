# @package _global_
# SQuAD 1.1 (Rajpurkar et al., 2016): questions whose answer stands in a passage. data= names a local copy.
defaults:
  - qa
  - _self_

task:
  dataset: rajpurkar/squad
  revision: 7b6d24c440a36b6815f21b70d25016731768db1f
  split: validation
  examples_split: train
  squad_rule: true
  columns:
    cluster: title  # the questions on one article are not independent
  sample: squad
wording:
  qa:
    system: Reply with the few words of the passage that answer the question, and nothing else.
