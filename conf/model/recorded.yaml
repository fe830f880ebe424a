# The replies are in the data file; no model is asked.
_target_: harness.models.recorded.RecordedModel
