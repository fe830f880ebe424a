# A wrong answer costs 1/(options - 1); no answer costs nothing.
_target_: harness.penalties.GuessingPenalty
