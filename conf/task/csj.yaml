# @package _global_
# Common sense judgement: does this sentence, which uses the term, make sense?
defaults:
  - newterm
  - _self_

task:
  subtasks: [csj]
