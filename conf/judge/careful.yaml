# Reads a reply as a careful person would.
_target_: harness.judges.careful.CarefulJudge
