# @package _global_
# python -m harness task=explain data=terms.xlsx model=gpt-5.2 model@grader=claude-sonnet-5-6
# Asks what each term of a glossary means, and has each reply graded. Invented terms are mixed in to catch bluffs.
defaults:
  - override /wording: explain
  - override /judge: explanation
  - override /model@grader: flan-t5-base

task:
  _target_: harness.tasks.explain.Explain
  templates: [0, 1, 2]  # the wordings of the question
  invented: 20  # how many made-up words are asked about too
  terms: null  # ask only about these terms, or about a seeded choice of this many
  columns:  # null: found by their usual names
    term: null
    meaning: null
    aliases: null
  sheet: null  # of a workbook
