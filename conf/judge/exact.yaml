# Correct if it equals a gold answer, but for case, punctuation, articles and spacing.
_target_: harness.judges.lexical.ExactJudge
extract: null  # a regular expression that picks the answer out of the reply
