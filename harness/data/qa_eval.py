"""The published QA-eval files (Kamalloo et al., 2023), which can be named without a path."""

from pathlib import Path

from harness import paths
from harness.data import published

QUESTIONS = "NQ_FiD.jsonl"  # a prediction file, read for NQ-open's questions and gold answers
HUMAN_LABELS = "NQ301_human.tsv"
JUDGMENTS = ["NQ301_BEM.tsv", "NQ301_gpt-4.tsv", "NQ301_text-davinci-003.tsv"]
SYSTEMS = [
    *(f"NQ_{name}.jsonl" for name in ("ANCE-plus_FiD", "DPR", "EMDR2", "FiD-KD", "FiD", "R2D2", "Rocketv2_FiD")),
    "NQ301_text-davinci-003_zeroshot.jsonl",
]


def published_file(name: str) -> Path:
    return published.fetch(_places()[name])


def sha256(name: str) -> str:
    return published.sources()[_places()[name]].sha256


def located(name: str) -> Path:
    """The user's file of this name; if there is none, the published one."""
    path = paths.user_path(name)
    return published_file(name) if name in _places() and not path.exists() else path


def _places() -> dict[str, str]:
    return {place.rpartition("/")[2]: place for place in published.sources() if place.startswith("qa-eval/data/")}
