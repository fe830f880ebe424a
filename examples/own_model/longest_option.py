"""A model of your own. This one picks the longest option; yours would call your system."""

import re

from harness.parts import Model
from harness.records import Reply, Request


class LongestOption(Model):
    def __init__(self, fallback: str) -> None:
        self.fallback = fallback

    async def reply(self, request: Request) -> Reply:
        options = re.findall(r"(?m)^([A-Z])\. (.+)$", request.messages[-1]["content"])
        label, _ = max(options, key=lambda option: len(option[1]), default=(self.fallback, ""))
        return Reply(text=label)
