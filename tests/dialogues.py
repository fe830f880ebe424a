"""Scripted seekers and providers. Each is a function from a prompt's text to a reply, so it also serves Loopback."""

import json
import re

import yaml

from harness import paths
from harness.tasks.clarq.provider import CALLS
from tests.scripted import Script

WORDING = yaml.safe_load((paths.CONF / "wording" / "clarq.yaml").read_bytes())


def _markers():
    """For each call, the stretches of fixed text that no other call has."""
    for section in WORDING.values():
        for name in CALLS:
            others = "".join(section[other] for other in CALLS if other != name)
            pieces = (piece.strip() for piece in re.split(r"\{[{%].*?[%}]\}|\n", section[name]))
            yield from ((piece, name) for piece in pieces if len(piece) > 10 and piece not in others)


_MARKERS = dict(_markers())


def call_name(prompt):
    return next(name for marker, name in _MARKERS.items() if marker in prompt)


def jax(**answers):
    """`jax(classify=2, answers=["Mara"])`: a list says yes to the facts that hold one of its words."""
    answers = {"related": True, "classify": 2} | answers

    def reply(prompt):
        name = call_name(prompt)
        value = answers.get(name, f"Words of {name}." if CALLS[name].kind == "words" else False)
        value = value(prompt) if callable(value) else value
        if isinstance(value, list):
            fact = re.search(r"(?m)^(?:Fact: |信息：)(.*)", prompt)[1]
            value = any(word in fact for word in value)
        return json.dumps({"analysis": f"Thoughts of {name}.", CALLS[name].key: value})

    return reply


def seeker(*turns):
    """Says these turns in order, and then the last one again."""
    return lambda prompt: turns[min(len(re.findall(r"(?m)^Jax: ", prompt)), len(turns)) - 1]


def text_of(request):
    return "\n".join(message["content"] for message in request.messages)


def script(reply):
    return Script(lambda request: reply(text_of(request)))


def play(cli, seeker_reply, provider_reply, *arguments, status=0):
    """The outcome, with the seeker's requests and the provider's prompts attached."""
    seeking, providing = script(seeker_reply), script(provider_reply)
    models = [*seeking.arguments(), *providing.arguments("provider")]
    outcome = cli("task=clarq", "task.provider_mode=json", *models, *arguments, status=status)
    outcome.requests, outcome.prompts = seeking.requests, list(map(text_of, providing.requests))
    return outcome


def turns(row):
    return [turn["content"] for turn in row["details"]["transcript"]]


def quest_file(folder, **changes):
    """`data=` for one task: Alpha, Beta (a choice) and Gamma are open, and Delta opens after Alpha."""
    quest = {
        "role": "courier",
        "goal": "deliver a parcel",
        "items": ["Secret item"],
        "skills": ["Secret skill"],
        "scenes": ["Secret scene"],
        "opening": "Take it to Mara.",
        "facts": [
            {"text": "Alpha is the road.", "explanation": "Why alpha."},
            {"text": "Delta is the bridge.", "explanation": "Why delta.", "after": 1},
            {"text": "Beta is the gate.", "explanation": "If they see that there are multiple town gates and ask."},
            {"text": "Gamma is the door.", "explanation": "Why gamma."},
        ],
    }
    path = folder / "quest.jsonl"
    path.write_text(json.dumps(quest | changes) + "\n", encoding="utf-8")
    return f"data={path}"
