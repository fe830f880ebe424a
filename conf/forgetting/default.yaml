# What a remedy that changes weights is checked on. Each is sample, a file of yours, or null.
_target_: harness.adapt.forgetting.Forgetting
text: sample  # one passage to a line, up to 2,000; the first 200 words of each are read
questions: sample  # as for the task below; published: that task's own data
task: choice  # or qa, mmlu, arc, gsm8k or squad
limit: null  # of passages, and of questions
