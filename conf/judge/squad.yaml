# Exact match by SQuAD's published rule, on any data. It drops all punctuation, and so takes 15 for 1.5.
_target_: harness.judges.lexical.SquadJudge
extract: null  # a regular expression that picks the answer out of the reply
