# A free judge, tuned for this grader on half of QA-eval's questions: judge=local model@grader=flan-t5-base
defaults:
  - cascade
  - _self_

template: short
verdict: likelihood
overlap: 0.5
threshold: 0.4
