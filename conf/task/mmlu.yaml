# @package _global_
# MMLU (Hendrycks et al., 2021): exam questions on 57 subjects. data= names a local copy.
defaults:
  - choice
  - _self_

task:
  dataset: cais/mmlu
  revision: c30699e8356da336a370243923dbaf21066bb9fe
  subset: all
  split: test
  examples_split: dev
  breakdowns: [subject]
  sample: mmlu
