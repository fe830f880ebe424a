# In a dialogue, each question that brings no new fact has a cost. A failure scores 0, and nothing scores less.
_target_: harness.tasks.clarq.penalty.QueriesPenalty
per_question: 0.1
allowance: 0  # needless questions that are free
