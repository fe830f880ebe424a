# @package _global_
# python -m harness
data: sample

hydra:
  sweeper:
    params:
      prompt: BASE,GOLD
