"""Held-out loss of variants of lora=cpu on SmolLM2-135M. No benchmark question is asked.

    python benchmarks/lora_preset.py lora.learning_rate=0.001 "lora.learning_rate=0.003 lora.epochs=2"

Each argument is one variant. The 12 taught and 12 untaught terms of the sample are none of those that
task.terms=12 picks, so the choice does not flatter the figures for that dozen.
"""

import sys
from time import process_time

from harness.adapt.lora.remedy import BUNDLED
from harness.adapt.remedy import RemedyInput
from harness.data.glossary import read_glossary
from harness.results import folder
from harness.runs.assembly import assemble
from harness.runs.config import compose
from harness.runs.context import Context
from harness.settings import instantiate

COMMAND = ["recipe=lora", "lora=cpu", "model=smollm", "data=sample", "task.terms=12"]
FIGURES = ("taught_before", "taught_after", "untaught_change", "difference", "difference_low", "difference_high")


def main(variants: list[str]) -> None:
    reported = {item.fields["term"] for item in assemble(compose(COMMAND)).task.load().items}
    others = [sense for sense in read_glossary(BUNDLED.parent) if sense.term not in reported]
    for variant in variants:
        config, start = compose([*COMMAND, *variant.split()]), process_time()
        with folder.running(config, folder.new_folder("lora_preset")) as run:
            lesson = RemedyInput(ctx=Context(run), senses=others[::4], glossary=others[::2], questions=[])
            instantiate(config["lora"], "lora", {"seed": config["seed"]}).adapt(lesson)
        figures = (f"{name} {run.metrics[f'lora/held_out/{name}']:.2f}" for name in FIGURES)
        print(variant, *figures, f"{process_time() - start:.0f} CPU seconds", sep=" | ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
