# For a small model on a CPU: recipe=memit memit=cpu
defaults:
  - default
  - /editing/small@_here_
  - _self_

learning_rate: 4.0  # at 0.5, δ is still on its way when the steps run out
clamp: 4.0
preservation: 300
