defaults:  # the order matters: a task chooses for the groups above it, and the command line overrides both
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

data: null  # null: the task's published data; sample or demo: a bundled set; or a file or folder
year: 2023  # NewTerm edition: 2022, 2023, 2024 or multilingual
limit: null  # a seeded subset of this many items per task; a larger limit includes a smaller one
seed: 0  # of subsets, shuffles, placebos and sampling
epochs: 1  # draws of each item; more than 1 adds the majority vote and pass@k, and needs a model.temperature above 0
glossary: null  # for the remedies, task=usage and a gate: a table of terms and meanings; null: the benchmark's own
held_back: 100  # a remedy that changes weights is also tried on up to this many untaught terms; 0: on none
controls: [PLACEBO]  # what a study asks beside BASE and GOLD: PLACEBO gives a wrong meaning, and MASKED hides the term
claim: auto  # what a difference is about: these_terms, or similar_terms too; auto: these_terms for your own data
out: null  # null: a new folder under HARNESS_HOME/runs. An earlier run in this folder is moved to earlier/
resume: true  # false asks again for the replies that earlier commands stored, and the new ones take their place
resume_from: null  # the id that a command printed when it stopped short: its replies count as this command's own
dry_run: false  # true shows sample prompts, the calls not yet stored and an estimate, and calls nothing
budget:  # caps on what this command spends, over all its models and cells
  tokens: null
  cost: null  # in the currency of the models' prices
  share: 1.0  # the part of each cap that is this command's, as for one job of an array
gate:  # for CI: the command exits with status 3 unless the 95% interval shows that these hold
  at_least: null  # the lowest acceptable score, as 0.8 for 80%
  at_most: null  # the highest acceptable value of a metric for which lower is better
  max_drop: null  # in a comparison, how far a run may fall below the first, as 0.05 for 5 points
  metric: null  # null: the headline score; or any metric, such as coma/accuracy or rag/gap_closed
  rules: []  # further rules that must hold too, as in [{metric: bluff_rate, at_most: 0.2}]
  terms: []  # terms on which every answer must be right
  unsure: fail  # pass lets "cannot tell" through. An incomplete run never passes
shards: 1  # split each run into this many cells, and merge them afterwards
shard: null  # set for each of those cells
tracking: true  # false turns MLflow off
tracking_traces: false  # true also gives MLflow each run's calls and dialogues as traces (the first 1,000, with times that mean nothing)
mlflow_experiment: harness

grader: null  # the model that judges answers; choose it with model@grader=NAME, and the next three likewise
provider: null  # answers the seeker in a ClarQ dialogue
teacher: null  # writes meanings, questions and training sentences
guesser: null  # guesses a meaning from a term's spelling, in a build

hydra:
  output_subdir: null
  sweep:
    subdir: .
