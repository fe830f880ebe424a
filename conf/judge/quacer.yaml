# Strict: one option number after the first "Answer:" or opening the reply; in free text, one of the answer's aliases.
_target_: harness.judges.quacer.QuaCerJudge
