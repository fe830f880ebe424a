"""A whole command, from the start of its process to its report, beside plain forward passes over the same prompts.

    python -m benchmarks.command    # FEW_SHOT_GOLD in the published order, 60 COMA items, SmolLM2-360M in float32

The plain side is transformers with one prompt at a time. Its imports and its loading are not counted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from benchmarks.local import Case, timed
from harness.results.folder import read_rows

COMMAND = ["task=coma", "task.templates=[0]", "prompt=FEW_SHOT_GOLD", "prompt.answer=letter", "model.dtype=float32"]


def whole_command(arguments: list[str]) -> tuple[float, list[str]]:
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "harness", *arguments, "tracking=false", f"out={home}/run"]
        environment = os.environ | {"HARNESS_HOME": home}
        seconds, _ = timed(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))
        return seconds, [row.reply for row in read_rows(Path(home) / "run")]


@torch.inference_mode()
def plain_passes(case: Case) -> tuple[float, list[str]]:
    network = AutoModelForCausalLM.from_pretrained(case.model.name, dtype=torch.float32)

    def answers() -> list[str]:
        found = []
        for request, prompt in zip(case.requests, case.encoded, strict=True):
            logits = network(torch.tensor([prompt.ids])).logits[0, -1]
            letters = [case.model._tokenizer.convert_tokens_to_ids(label) for label in request.candidates]
            found.append(request.candidates[int(logits[letters].argmax())])
        return found

    return timed(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="smollm-360m")
    parser.add_argument("--limit", type=int, default=60)
    options = parser.parse_args()
    arguments = [*COMMAND, f"model={options.model}", f"limit={options.limit}"]
    case = Case(arguments)
    plain_seconds, expected = plain_passes(case)
    print(f"Plain passes: {plain_seconds:.1f} s for {sum(len(prompt.ids) for prompt in case.encoded):,} tokens")
    seconds, answers = whole_command(arguments)
    same = sum(ours == theirs for ours, theirs in zip(answers, expected, strict=True))
    print(f"The command:  {seconds:.1f} s for {case.distinct_tokens():,} distinct tokens")
    print(f"Ratio: {plain_seconds / seconds:.2f}, with {same} of {len(answers)} answers the same")
    seconds, _ = whole_command([*arguments, "prompt.meaning_at=question"])
    print(f"With prompt.meaning_at=question, which is another prompt: {seconds:.1f} s, {plain_seconds / seconds:.2f}")


if __name__ == "__main__":
    main()
