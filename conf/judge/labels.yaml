# The verdicts in a judgment file: judge=labels judge.path=NQ301_human.tsv
_target_: harness.judges.labels.LabelsJudge
path: ???  # a file, or a list of them
extract: null  # a regular expression that picks the answer out of the reply
