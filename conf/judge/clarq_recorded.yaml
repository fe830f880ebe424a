# As clarq_llm, with the verdicts read from a file. One that is not there is a judge failure, never a no.
_target_: harness.judges.clarq.RecordedJudge
path: ???
max_failure_share: 0.0
