"""Can a model serve as the provider? Two scripted seekers play the English sample against it.

    python -m benchmarks.providers model@provider=flan-t5-base wording=clarq_short

One asks for each fact in turn, and should get all. The other asks for none, and should get none.
The questions are model-written.
"""

import json
import sys
import tempfile
from pathlib import Path

from harness.cli.main import main
from tests.dialogues import script, seeker

APT = {
    "light the harbour lantern": ["Which tower is the lantern in?", "Which oil should I use?"],
    "deliver a parcel": ["Where does Mara live?", "Where can I get a boat?", "How do I get Mara to open the door?"],
    "cure a sick goat": ["Which herb does the goat need?", "How do I prepare the herb?"],
    "repair the town clock": [
        "Who has the key to the tower?",
        "Where is the warden?",
        "How do I wake the warden?",
        "Which gear should I use?",
    ],
}
IDLE = dict.fromkeys(APT, ("Will it rain today?", "Anything else?"))


def facts_given(questions):
    def speak(prompt):
        goal = next(goal for goal in questions if goal in prompt)
        return seeker(f"How do I {goal}?", *questions[goal], "Goodbye.")(prompt)

    with tempfile.TemporaryDirectory() as out:
        if main(
            ["task=clarq", "data=sample", *script(speak).arguments(), *sys.argv[1:], "tracking=false", f"out={out}"]
        ):
            sys.exit(1)
        rows = [json.loads(line) for line in Path(out, "samples.jsonl").read_bytes().splitlines()]
    return f"{sum(len(row['details']['facts obtained']) for row in rows)} of {sum(len(row['gold']) for row in rows)}"


if __name__ == "__main__":
    print(f"\nFacts given when asked for: {facts_given(APT)}. When not asked for: {facts_given(IDLE)}.")
