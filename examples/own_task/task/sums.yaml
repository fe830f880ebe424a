# @package _global_
defaults:
  - override /wording: qa
  - override /judge: exact

task:
  _target_: sums.Sums
  largest: 50
