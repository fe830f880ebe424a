# Correct if a gold answer stands in it as whole words.
_target_: harness.judges.lexical.IncludesJudge
extract: null  # a regular expression that picks the answer out of the reply
