# The order matters: a task chooses defaults for the groups above it, and the command line overrides both.
defaults:
  - _self_
  - model: flan-t5-base
  - model@grader: null
  - model@provider: null
  - model@teacher: null
  - model@guesser: null
  - wording: newterm
  - prompt: BASE
  - judge: careful
  - penalty: none
  - task: newterm
  - recipe: evaluate
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

data: null  # null: the task's published data; sample: the bundled set; or a file or folder
year: 2023  # NewTerm edition: 2022, 2023, 2024 or multilingual
limit: null  # a seeded subset of this many items per task
seed: 0
out: null  # null: a new folder under HARNESS_HOME
resume: true  # false asks again for replies that are already stored
dry_run: false  # true shows sample prompts, the calls not yet stored and an estimate, and calls nothing
budget:  # caps on what this command spends, over all its models and cells
  tokens: null
  cost: null  # in the currency of the models' prices
  share: 1.0  # the part of each cap that is this command's, as for one job of an array
shards: 1  # split each run into this many cells, and merge them afterwards
shard: null  # set for each of those cells
tracking: true
mlflow_experiment: harness

grader: null
provider: null
teacher: null
guesser: null

hydra:
  output_subdir: null
  sweep:
    subdir: .
