# @package _global_
# ARC (Clark et al., 2018): school science questions. data= names a local copy.
defaults:
  - choice
  - _self_

task:
  dataset: allenai/ai2_arc
  revision: 210d026faf9955653af8916fad021475a3f00453
  subset: ARC-Challenge  # or ARC-Easy
  split: test
  examples_split: train
  gold: letter  # a few questions have the labels 1 to 4
  sample: arc
