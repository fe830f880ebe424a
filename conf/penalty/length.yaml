# Each token of the reply beyond the allowance has a cost, thinking included.
_target_: harness.penalties.LengthPenalty
allowance: 16
per_token: 0.01
