# @package _global_
# python -m harness recipe=remedies experiment=newterm_weights task=newterm model.bits=8 model@teacher=smollm3 teacher.bits=8
# The remedies that change weights, on 60 terms of NewTerm in one model, with 60 others as the control.
# The work is cut to about six hours on one CPU core, and every stage resumes. Tune on year=2022.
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
lora:
  batch_size: 4  # the paper's 200 steps then make one pass over the sentences, where its batches of 128 make 8.5
  untaught_terms: 12
  gradient_checkpointing: false
  save_steps: 10
distill:
  save_steps: 10
rome: &editing
  target: '{{ meanings | join("; ") | truncate(300) }}'  # one term has 15 senses
  steps: 10
  prefixes: 0
  max_tokens: 24
  retention_limit: 0
memit: *editing
