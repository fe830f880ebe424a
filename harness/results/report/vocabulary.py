"""What the bundled names mean, for a reader who has not seen the docs."""

from collections.abc import Sequence

from harness.records import Run

_PROMPTS = {
    "BASE": "the question alone",
    "PLACEBO": "the term is named, with another term's meaning",
    "GOLD": "the term is named, with its true meaning",
    "FEW_SHOT": "worked examples come first",
    "FEW_SHOT_GOLD": "worked examples, and the term's true meaning",
    "NAMED": "the term is named, and nothing more is said",
    "RAG": "retrieved passages are in the prompt",
}
_PARTS = {"coma": "pick a cause or effect", "cost": "fill the blank", "csj": "does the sentence make sense?"}
_METRICS = {"consistency": "the same option is picked in every rotation"}


def explained(runs: Sequence[Run]) -> dict[str, str]:
    prompts = {run.axes.get(axis) for run in runs if run.rows and run.rows[0].term for axis in ("prompt", "remedy")}
    parts = {row.part for run in runs for row in run.rows}
    metrics = {name for run in runs for name in run.metrics}
    own = {name: meaning for run in runs for name, meaning in run.vocabulary.items()}
    used = ((_PROMPTS | own, prompts | own.keys()), (_PARTS, parts), (_METRICS, metrics))
    return {name: meaning for known, names in used for name, meaning in known.items() if name in names}
