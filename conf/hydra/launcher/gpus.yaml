# python -m harness -m hydra/launcher=gpus hydra.launcher.n_jobs=4 prompt=BASE,GOLD model=llama3,mistral
# One machine: n_jobs worker processes, each with a GPU of its own.
defaults:
  - joblib

n_jobs: 2
batch_size: 1
