# Correct if it shares enough words with a gold answer.
_target_: harness.judges.lexical.F1Judge
threshold: 0.5  # the least token F1 that counts
extract: null  # a regular expression that picks the answer out of the reply
