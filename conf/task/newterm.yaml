# @package _global_
# All three NewTerm tasks. The overall score is their unweighted mean.
task:
  _target_: harness.tasks.newterm.task.NewTerm
  subtasks: [coma, cost, csj]
  templates: [0, 1, 2]  # each item is asked once in each
  terms: null  # ask only about these terms, or about a seeded choice of this many
  unfiltered: false  # true reads COMA.jsonl even where there is a COMA_clean.jsonl
  skip_broken: false  # true names and skips broken rows in your files instead of stopping
  shuffle: false  # reorder each item's options, by the seed
  rotations: false  # ask each item once per rotation of its options
  results: null  # with model=recorded: score only this run of a folder, such as llama_gold
