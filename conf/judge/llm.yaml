# A second model gives the verdict: judge=llm model@grader=llama3
defaults:
  - /wording@wording: grading
  - _self_

_target_: harness.judges.llm.LLMJudge
template: full  # one of those in conf/wording/grading.yaml
shots: 0  # worked examples, up to 6
context: false  # true shows the grader the data's `context` column
passages: null  # or passages from a JSON object of question: passage
verdict: generate  # likelihood compares the two labels instead, for a small local grader
threshold: 0.5  # under likelihood, the least probability that counts as correct
overlap: 0.0  # under likelihood, the weight of word overlap with the gold beside that probability
draws: 1  # an odd number; the majority decides
attempts: 3  # for each draw, while its verdict cannot be read
max_failure_share: 0.05  # more judge failures than this make the run incomplete
