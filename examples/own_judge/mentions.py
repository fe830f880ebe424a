"""A judge of your own. This one accepts a short reply that mentions an accepted answer."""

import re

from harness.parts import Judge
from harness.records import Episode, Form, Item, Status, Verdict


class Mentions(Judge):
    forms = frozenset({Form.OPEN})

    def __init__(self, most_words: int) -> None:
        self.most_words = most_words

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        reply = episode.reply.text.strip()
        if not 0 < len(reply.split()) <= self.most_words:
            return Verdict(correct=False, status=Status.UNPARSED)
        found = any(re.search(rf"(?i)(?<!\w){re.escape(gold)}(?!\w)", reply) for gold in item.golds)
        return Verdict(correct=found, answer=reply)
