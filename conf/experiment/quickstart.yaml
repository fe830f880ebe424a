# @package _global_
# python -m harness
data: sample
task:
  templates: [0]  # one of the three, so that a laptop is done in about a minute

hydra:
  sweeper:
    params:
      prompt: BASE,GOLD
