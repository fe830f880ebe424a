# @package _global_
# Open questions: NQ-open, or your own with data=FILE.
defaults:
  - override /wording: qa
  - override /judge: exact

task:
  _target_: harness.tasks.tabular.qa.QA
  separator: " | "  # between accepted answers in one cell; null: never split
  word_scores: true  # report em and f1 beside the judge's accuracy
  squad_rule: null  # true compares answers by SQuAD's rule, which takes 15 for 1.5; null: only on QA-eval's files
  header: auto  # whether the first row names the columns; without one they are numbered from 1
  columns:  # a name, or a path such as question.stem; null: found by its usual names; false: not used
    question: null
    answer: null
    prediction: null  # read under model=recorded
    context: null  # a passage, shown before the question
    term: null  # with meaning, for prompt=GOLD
    meaning: null
    id: null
    cluster: null  # rows that share a value are not independent draws
  breakdowns: []  # columns to report the score by
  examples: null  # a file of worked examples; null: the data's other rows
  skip_broken: false  # true names and skips broken rows instead of stopping
  reply_tokens: null  # a model whose max_tokens is lower gets this many, unless the command sets model.max_tokens
  sheet: null  # of a workbook
  sample: qa  # the bundled set that data=sample means
  # For a Hugging Face dataset:
  dataset: null  # the one to read when there is no data=
  subset: null
  split: null  # null: test, or the only one
  examples_split: null
  revision: null
