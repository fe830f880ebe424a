# For a small model on a CPU. The cost grows with the number of terms. Chosen on held-out loss: see docs/results.md.
defaults:
  - default
  - _self_

modules: all-linear
dropout: 0.0
steps: null
epochs: 3
batch_size: 8
learning_rate: 1.0e-3
schedule_steps: null
warmup: 0.1
gradient_checkpointing: false
save_steps: 10
