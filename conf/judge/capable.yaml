# A free judge, tuned for this grader on half of QA-eval's questions: judge=capable model@grader=smollm3
defaults:
  - cascade
  - _self_

template: compact
shots: 6
verdict: likelihood
overlap: 0.25
threshold: 0.2
