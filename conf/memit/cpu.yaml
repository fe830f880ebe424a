# For a small model on a CPU: recipe=memit memit=cpu
defaults:
  - default
  - /editing/small@_here_
  - _self_

joint: true
