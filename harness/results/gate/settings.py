"""The limits that a command's gate sets."""

from dataclasses import dataclass
from typing import Literal

from pydantic import NonNegativeFloat

from harness.errors import require
from harness.records import Config, Decision
from harness.settings import instantiate

_COMPARISONS = ("compare", "gather", "sequential")
_SHARES = ("accuracy", "score", "gain", "gap_closed", "difference")  # the ends of names that are known to be shares


@dataclass(frozen=True, kw_only=True)
class Gate:
    at_least: float | None = None
    at_most: float | None = None
    max_drop: NonNegativeFloat | None = None
    metric: str | None = None
    unsure: Literal["fail", "pass"] = "fail"

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, by name."""
        names = ("at_least", "at_most", "max_drop")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def lets_through(self, decision: Decision) -> bool:
        return decision is Decision.PASSED or (decision is Decision.UNSURE and self.unsure == "pass")

    def wrong_unit(self) -> str:
        """For a metric that is a share: the message if a limit seems to be in percent."""
        for name, value in self.limits.items():
            if abs(value) > 1 or (abs(value) == 1 and (name, value) != ("at_least", 1)):
                return f"gate.{name} is a share: write {value / 100:g} for {value:g}%."
        return ""


def gate_of(config: Config) -> Gate:
    require(isinstance(config["gate"], dict), "Say what must hold: gate.at_least=0.8 or gate.max_drop=0.05.")
    return instantiate({**config["gate"], "_target_": f"{__name__}.Gate"}, "gate", {})


def check_gate(gate: Gate, recipe: str, is_sweep: bool) -> None:
    """Finds the mistakes that show before anything runs."""
    if gate.metric is None or gate.metric.endswith(_SHARES):
        require(not gate.wrong_unit(), gate.wrong_unit())
    require(gate.limits or not gate.metric, "gate.metric needs gate.at_least, gate.at_most or gate.max_drop.")
    require(
        gate.at_most is None or gate.metric, "gate.at_most needs a gate.metric for which lower is better, as errors."
    )
    require(
        gate.max_drop is None or is_sweep or recipe in _COMPARISONS,
        "gate.max_drop needs a baseline: recipe=compare runs=[BASELINE,NEW]. For a single run, use gate.at_least.",
    )
