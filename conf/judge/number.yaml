# Correct if its final number has the value of the gold's, and the same unit if both name one.
# A gold that is a formula, a pair or a set is compared by math-verify.
_target_: harness.judges.lexical.NumberJudge
extract: null  # a regular expression that picks the answer out of the reply
tolerance: 0.0  # as a share of the gold: 0.01 allows 1%
absolute_tolerance: 0.0  # in the gold's own unit
decimal_mark: "."  # "," reads 1.500 as fifteen hundred, and 1,500 as one and a half
