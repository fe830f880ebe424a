# A dialogue succeeds if the provider stated every fact word for word. Needs no model.
_target_: harness.judges.clarq.LiteralJudge
