# The settings of NewTerm++, which are for 300 senses and a 7B model on GPUs.
defaults:
  - default
  - _self_

anchor_share: 0
modules: null
dropout: 0.05
epochs: null
steps: 200
batch_size: 128
learning_rate: 3.0e-4
schedule_steps: 1000  # so training stops near the peak of the cosine
warmup: 0.03
