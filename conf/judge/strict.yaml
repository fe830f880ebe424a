# Correct if it equals a gold answer, but for case and spacing. Signs and short words count.
_target_: harness.judges.lexical.StrictJudge
extract: null  # a regular expression that picks the answer out of the reply
