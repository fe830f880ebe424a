# The same as the default, which runs on a CPU.
defaults:
  - default
