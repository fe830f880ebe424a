# @package _global_
# python -m harness task=usage data=logs.jsonl glossary=terms.xlsx model=recorded
# Checks what a model or an application writes against a glossary. The data needs no right answers.
defaults:
  - override /wording: qa
  - override /judge: usage

task:
  _target_: harness.tasks.tabular.usage.Usage
  header: true  # false if the first row does not name the columns, which are then numbered from 1
  columns:  # a name, or a path such as request.text; null: found by its usual names
    question: null
    prediction: null  # the reply, under model=recorded
    id: null
    cluster: null  # rows that share a value, such as a conversation's id, are not independent draws
  breakdowns: []  # columns to report the score by
  skip_broken: false  # true names and skips broken rows instead of stopping
  sheet: null  # of a workbook
