# For a small model on a CPU, where time is scarcer than memory.
defaults:
  - default
  - _self_

gradient_checkpointing: false
save_steps: 10
