# NewTerm's published rules, except that an empty reply is no answer.
_target_: harness.judges.newterm_paper.NewTermPaperJudge
