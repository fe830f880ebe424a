# Correct if it equals a gold answer, but for case, articles, spacing and the punctuation of prose. Signs count.
_target_: harness.judges.lexical.ExactJudge
extract: null  # a regular expression that picks the answer out of the reply
