# Right scores 1, anything else 0.
_target_: harness.penalties.NoPenalty
