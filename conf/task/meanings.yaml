# @package _global_
# python -m harness task=meanings data=terms.xlsx model=llama3
# Which of four meanings is this term's? The questions come from a glossary alone, with no model to write them.
defaults:
  - override /wording: meanings

task:
  _target_: harness.tasks.meanings.Meanings
  rounds: 2  # each round asks four questions on every term
  none_option: None of these  # a fifth option, for a model that knows only another sense; null leaves it out
  terms: null  # ask only about these terms, or about a seeded choice of this many
  columns:  # null: found by their usual names
    term: null
    meaning: null
    aliases: null
    type: null
  sheet: null  # of a workbook
