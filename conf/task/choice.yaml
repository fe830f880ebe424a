# @package _global_
# Your own multiple-choice questions: task=choice data=FILE
defaults:
  - override /wording: choice

task:
  _target_: harness.tasks.tabular.choice.Choice
  gold: auto  # or letter, index0 (counted from 0), index1, text
  separator: null  # between options in one cell
  strip_letters: auto  # from options that all open with their own, as in "A) 40"; or true, or false
  shuffle: null  # true reorders each item's options, by the seed; null: only if every gold has the same place
  rotations: false  # ask each item once per rotation of its options
  header: auto  # whether the first row names the columns; without one they are numbered from 1
  columns:  # a name, or a path such as question.stem; null: found by its usual names; false: not used
    question: null
    choices: null  # one column that holds a list, or a list of columns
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
  sample: choice  # the bundled set that data=sample means
  # For a Hugging Face dataset:
  dataset: null  # the one to read when there is no data=
  subset: null
  split: null  # null: test, or the only one
  examples_split: null
  revision: null
