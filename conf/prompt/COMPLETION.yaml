# A dialogue's seeker: the briefing and the transcript so far are one message.
_target_: harness.tasks.clarq.seeker.Seeker
mode: completion
