# @package _global_
# Choice of multiple alternatives: the cause or effect of a sentence that uses the term.
defaults:
  - newterm
  - _self_

task:
  subtasks: [coma]
