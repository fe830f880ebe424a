# @package _global_
# Choice of similar terms: fill the blank. The term is always an option, and not always the answer.
defaults:
  - newterm
  - _self_

task:
  subtasks: [cost]
