# A dialogue's seeker: the briefing and the transcript so far are one message.
_target_: harness.prompts.seeker.Seeker
mode: completion
