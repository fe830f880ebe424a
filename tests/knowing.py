"""Scripted models for the bundled sample, which know some of its terms."""

import json

from harness.tasks.newterm.files import SAMPLE


def sample_rows(folder=SAMPLE):
    files = (folder / f"{task}.jsonl" for task in ("COMA", "COST", "CSJ"))
    return [json.loads(line) for path in files for line in path.read_text(encoding="utf-8").splitlines()]


def knowing(known, rows):
    """A reply to a prompt in template 0: right if the term is known or its meaning is there, else wrong."""

    def reply(prompt):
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
