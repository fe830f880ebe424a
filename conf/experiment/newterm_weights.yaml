# @package _global_
# python -m harness recipe=remedies experiment=newterm_weights model@teacher=smollm3
# The remedies that change weights, on 60 terms of NewTerm in one model, with 60 others as the control.
# Tune on year=2022. It needs a GPU or many hours, and every stage resumes.
defaults:
  - override /model: smollm-1.7b
  - override /wording: newterm_direct
  - override /lora: published
  - override /rome: cpu
  - override /memit: cpu

held_back: 60
controls: []
task:
  subtasks: [coma, csj]  # naming the term is nearly enough to win COST
  templates: [0]
  terms: 60
prompt:
  answer: letter
recipe:
  remedies: [lora, distill, rome, memit]
lora:  # the paper's number of passes, for a fifth of its terms
  steps: 40
  schedule_steps: 200
