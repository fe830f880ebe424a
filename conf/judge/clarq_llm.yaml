# As clarq_literal; then model@grader says whether a missing fact was given in other words.
_target_: harness.judges.clarq.ModelJudge
mode: auto  # json, or likelihood; auto: likelihood where the grader allows it
attempts: 3
max_failure_share: 0.05  # more dialogues than this without a verdict make the run incomplete
