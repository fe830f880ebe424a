# @package _global_
# python -m harness experiment=quickstart
# A saved sweep: BASE against GOLD on the bundled sample.
data: sample
task:
  templates: [0]  # one of the three, so that a laptop is done in about a minute

hydra:
  sweeper:
    params:
      prompt: BASE,GOLD
