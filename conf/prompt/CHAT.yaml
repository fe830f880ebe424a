# A dialogue's seeker: the briefing is the system message, and each turn is a message.
_target_: harness.tasks.clarq.seeker.Seeker
mode: chat
