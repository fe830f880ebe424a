"""A reply that holds a secret is stored without it, and gets it back in a replay. So both are judged alike."""

import re
from dataclasses import replace

from harness.records import Reply
from harness.redaction import HIDDEN, masked, unmasked

_MARKS = "masked"  # in a stored reply's details
# With no marks, a [key] stands for a word that is lost. After a name or a bracket it is the model's own code.
_LOST_WORD = re.compile(rf"(?<![A-Za-z0-9\])]){re.escape(HIDDEN)}")


def to_store(reply: Reply) -> Reply:
    text, marks = masked(reply.text)
    return replace(reply, text=text, details={**reply.details, _MARKS: marks}) if marks else reply


def from_store(reply: Reply) -> Reply | None:
    """The reply as the model gave it. None if that cannot be known, so that it is asked for again."""
    details = dict(reply.details)
    if not isinstance(marks := details.pop(_MARKS, None), list):
        return None if _LOST_WORD.search(reply.text) else reply
    text = unmasked(reply.text, marks)
    return None if text is None else replace(reply, text=text, details=details)
