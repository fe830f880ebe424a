# For a small model on a CPU: recipe=rome rome=cpu
defaults:
  - default
  - /editing/small@_here_
  - _self_

learning_rate: 1.5  # at 0.5, δ is still on its way when the steps run out
clamp: 7.0  # a longer δ disturbs other text
