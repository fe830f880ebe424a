"""Ten short edits on a real model, all in force together: does it give the targets, and does other text move?

    python -m benchmarks.editing                                # SmolLM2-135M, both methods, the cpu presets
    python -m benchmarks.editing --methods rome --edits 2 model=hf model.name=gpt2
    python -m benchmarks.editing --tuning memit.clamp=2         # on other edits, by which the presets were chosen

The edits are saved, and asked for through model.edits as any evaluation would.
"""

import argparse
import asyncio
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from tabulate import tabulate

from harness import paths
from harness.adapt.editing.editor import Editor
from harness.adapt.editing.measure import recites
from harness.models.local.edits import in_force
from harness.models.local.model import LocalModel
from harness.records import Message, Request, Sense
from harness.runs.config import compose
from harness.settings import instantiate

# Both sets are model-written.
REPORTED = {
    "florp": "a teapot",
    "zindle": "a wooden ladder",
    "quambit": "to sneeze twice",
    "brevosk": "a frozen lake",
    "snarvel": "an unpaid bill",
    "plimwick": "a short candle",
    "gorbanth": "very thirsty",
    "trullop": "a lame horse",
    "vexmire": "a muddy road",
    "oshkin": "to whistle badly",
}
TUNING = {
    "dwindrop": "a leaking roof",
    "karmuth": "a goat",
    "yelvish": "afraid of ladders",
    "mopsadoo": "to fold laundry",
    "crindle": "a burnt crust",
    "wuzzet": "an empty purse",
    "harnock": "to row backwards",
    "jubrane": "a wedding cake",
}


def answers(model: LocalModel, questions: list[str]) -> list[str]:
    async def ask_all() -> list[str]:
        requests = (Request(messages=(Message(role="user", content=question),)) for question in questions)
        return [reply.text for reply in await asyncio.gather(*map(model.reply, requests))]

    return asyncio.run(ask_all())


def measure(method: str, meanings: dict[str, str], overrides: list[str]) -> dict[str, object]:
    own = [override for override in overrides if override.startswith((method, "model", "seed"))]
    model_choice = [] if any(override.startswith("model=") for override in own) else ["model=smollm"]
    config = compose([f"recipe={method}", f"{method}=cpu", *model_choice, *own])
    model = instantiate(config["model"] | {"chat_template": "none", "max_tokens": 12}, "model", {})
    remedy = instantiate(config[method], method, {"seed": config["seed"]})
    facts = remedy.facts([Sense(*entry) for entry in meanings.items()])
    editor = Editor(model, remedy.plan(model))
    group = editor.edit(facts)

    with tempfile.TemporaryDirectory() as scratch:
        editor.save(group, file := Path(scratch, "edits.safetensors"))
        questions = [fact.question for fact in facts] + [fact.paraphrase for fact in facts]
        replies = answers(replace(model, edits=str(file)), questions)
    given = [recites(reply, fact.target) for reply, fact in zip(replies, facts * 2, strict=True)]
    for question, reply, right in zip(questions, replies, given, strict=True):
        print(f"{method} {'+' if right else '-'} {question} {reply!r}")

    text = (paths.DATA / "samples" / "general" / "text.txt").read_text(encoding="utf-8")
    module = editor.network.module
    passages = [torch.tensor(editor.network.tokens(line), device=module.device) for line in text.splitlines() if line]
    following = torch.cat([ids[1:] for ids in passages])
    logprobs = []
    for factors in ({}, group.factors):
        with in_force(module, factors), torch.no_grad():
            logprobs.append(torch.cat([module(ids[None, :-1]).logits[0] for ids in passages]).float().log_softmax(-1))
    before, after = logprobs
    return {
        "method": remedy.name,
        "gives the target": f"{sum(given[: len(facts)])} of {len(facts)}",
        "paraphrased": f"{sum(given[len(facts) :])} of {len(facts)}",
        "other text: loss before": -before[range(len(before)), following].mean().item(),
        "after": -after[range(len(after)), following].mean().item(),
        "KL": (before.exp() * (before - after)).sum(-1).mean().item(),
        "same top token": (before.argmax(-1) == after.argmax(-1)).float().mean().item(),
        "steps": sum(search["steps"] for search in group.searches),
        "seconds": round(group.seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--methods", default="rome,memit")
    parser.add_argument("--edits", type=int, help="only the first so many")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    meanings = dict(list((TUNING if options.tuning else REPORTED).items())[: options.edits])
    rows = [measure(method, meanings, options.overrides) for method in options.methods.split(",")]
    print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".4f"))


if __name__ == "__main__":
    main()
