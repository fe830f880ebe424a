# python -m harness -m hydra/launcher=slurm hydra.launcher.partition=gpu prompt=BASE,GOLD model=llama3,mistral
# One job with one GPU for each cell.
defaults:
  - submitit_slurm

name: harness
gpus_per_node: 1
cpus_per_task: 4
mem_gb: 48
timeout_min: 240
max_num_timeout: 5  # a job that runs out of time is requeued this often, and goes on from the reply store
additional_parameters:
  requeue: true  # also after pre-emption or a node's failure
