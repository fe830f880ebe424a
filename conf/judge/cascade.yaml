# Exact match first, and the grader only for what is left: judge=cascade model@grader=llama3
defaults:
  - llm
  - _self_

_target_: harness.judges.llm.CascadeJudge
