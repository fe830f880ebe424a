"""The peak memory of a whole command on a local model, as the questions grow tenfold.

    python -m benchmarks.memory    # 2,000 and 20,000 questions

The network is tiny and random, so that its weights do not hide what grows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.serial import write_jsonl
from tests.tiny_models import save_tiny_model


def peak_megabytes(folder: Path, questions: int, answer: str) -> float:
    rows = ({"question": f"Is {n * 7919} odd?", "A": "yes", "B": "no", "answer": "BA"[n % 2]} for n in range(questions))
    write_jsonl(data := folder / f"{questions}.jsonl", rows)
    command = [sys.executable, "-m", "harness", "task=choice", f"data={data}", f"prompt.answer={answer}"]
    command += ["model=hf", f"model.name={folder / 'model'}", "model.max_tokens=2", "tracking=false", "resume=false"]
    process = subprocess.Popen(command, env=os.environ | {"HARNESS_HOME": str(folder)}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return usage.ru_maxrss / 1024  # Linux counts in KiB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--questions", type=int, default=2000)
    parser.add_argument("--answer", choices=["letter", "generate"], default="generate")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        save_tiny_model(Path(name) / "model")
        few, many = (peak_megabytes(Path(name), options.questions * times, options.answer) for times in (1, 10))
    print(f"{few:,.0f} MB, and {many:,.0f} MB for ten times the questions: a ratio of {many / few:.2f}")


if __name__ == "__main__":
    main()
