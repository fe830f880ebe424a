"""NewTerm's published reading rules, misreadings included, for comparison with published scores."""

import re

from harness.judges.careful import CarefulJudge
from harness.records import Episode, Form, Item

FALSE_WORDS = ("NO", "No", "Incorrect", "Unacceptable")
TRUE_WORDS = ("YES", "Yes", "Correct", "Acceptable")


class NewTermPaperJudge(CarefulJudge):
    def read(self, item: Item, episode: Episode) -> str | bool | None:
        text = episode.reply.text
        if item.form is Form.TRUTH:
            if any(word in text for word in FALSE_WORDS):
                return False
            return True if any(word in text for word in TRUE_WORDS) else None
        tokens = re.findall(r"[^\W_]+", text)
        if not tokens:  # the published scorer gives such a reply the previous row's letter
            return None
        if label := next((token for token in tokens if token in item.labels), None):
            return label
        quoted = [
            label for label, option in zip(item.labels, item.options, strict=True) if option.lower() in text.lower()
        ]
        return quoted[0] if len(quoted) == 1 else None
