# For a small model on a CPU: recipe=rome rome=cpu
defaults:
  - default
  - /editing/small@_here_
  - _self_

statistics: true
