# A wrong answer costs t/(1 - t); abstaining is free. Offer it with prompt.abstain=true.
_target_: harness.penalties.ConfidencePenalty
threshold: 0.75
