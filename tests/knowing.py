"""Scripted models for the bundled sample, which know some of its terms."""

import json
import re

from harness.prompts.templated import MASK
from harness.tasks.newterm.files import SAMPLE


def sample_rows(folder=SAMPLE):
    files = (folder / f"{task}.jsonl" for task in ("COMA", "COST", "CSJ"))
    return [
        json.loads(line) for path in files if path.is_file() for line in path.read_text(encoding="utf-8").splitlines()
    ]


def knowing(known, rows):
    """A reply to a prompt in template 0: right if the term is known or its meaning is there, else wrong."""

    def reply(prompt):
        if MASK in prompt:
            return "No idea."
        if asked := re.search(r'What does "(.+)" mean\?\nA\. ', prompt):  # task=meanings
            meaning = next((row["meaning"] for row in rows if row["term"] == asked[1]), "?")
            found = re.search(rf"(?m)^([A-D])\. {re.escape(meaning)}$", prompt)
            return found[1] if found and (asked[1] in known or "Definition of" in prompt) else "E"
        row = next(row for row in rows if row["question"].rstrip(".") in prompt)
        right = row["term"] in known or row["meaning"] in prompt
        if "choices" in row:
            return "ABCD"[(row["gold"] + (not right)) % 4]
        return "YES" if row["gold"] == right else "NO"

    return reply


def needing_meanings():
    """For a Script: right only where it is told the meaning, and otherwise wrong."""
    reply = knowing((), sample_rows())
    return lambda request: reply("\n".join(message["content"] for message in request.messages))
