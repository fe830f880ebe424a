# @package _global_
# python -m harness
# The quick start: which of a hotel's terms does flan-t5-base lack, and does looking them up help?
defaults:
  - override /wording: newterm_direct
  - override /task: coma
  - override /recipe: glossary

data: demo
task:
  templates: [0]
prompt:
  answer: letter
recipe:
  remedies: [lookup]
lookup:
  whole_glossary: 0  # all the meanings in every prompt would take longer than all the rest
