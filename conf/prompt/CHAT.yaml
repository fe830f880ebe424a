# A dialogue's seeker: the briefing is the system message, and each turn is a message.
_target_: harness.prompts.seeker.Seeker
mode: chat
