"""The top-level settings of a command, with their types. conf/config.yaml has their defaults and explains them.

`run.config` stays a plain dict, because it is saved as it is. Code reads it through `run.settings` or `ctx.settings`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le

GATE_LIMITS = ("at_least", "at_most", "max_drop")


@dataclass(frozen=True, kw_only=True)
class BudgetSettings:
    tokens: Annotated[int, Ge(0)] | None = None
    cost: Annotated[float, Ge(0)] | None = None
    share: Annotated[float, Gt(0), Le(1)] = 1.0


@dataclass(frozen=True, kw_only=True)
class Gate:
    at_least: float | None = None
    at_most: float | None = None
    max_drop: Annotated[float, Ge(0)] | None = None
    metric: str | None = None
    unsure: Literal["fail", "pass"] = "fail"
    rules: list[dict[str, Any]] = field(default_factory=list)  # each has a metric and limits of its own
    terms: list[str] = field(default_factory=list)

    @property
    def is_set(self) -> bool:
        return bool(self.limits or self.rules or self.terms)

    @property
    def each_rule(self) -> list["Gate"]:
        """This gate's own metric and limits, and then those of its further rules."""
        return [self, *(Gate(**rule) for rule in self.rules)]

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, by name."""
        return {name: value for name in GATE_LIMITS if (value := getattr(self, name)) is not None}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A field has a default here only if a stored run may lack it."""

    data: str | None
    year: int | str
    limit: Annotated[int, Ge(1)] | None
    seed: int = 0
    epochs: Annotated[int, Ge(1), Le(1000)] = 1
    glossary: str | None = None
    held_back: Annotated[int, Ge(0)] = 0
    controls: list[Literal["PLACEBO", "MASKED"]] = field(default_factory=lambda: ["PLACEBO"])
    claim: Literal["auto", "these_terms", "similar_terms"] = "auto"
    out: str | None
    resume: bool
    resume_from: str | None = None
    dry_run: bool
    budget: BudgetSettings
    gate: Gate
    shards: Annotated[int, Ge(1)]
    shard: int | None
    tracking: bool
    tracking_traces: bool = False
    mlflow_experiment: str
    runs: list[str] = field(default_factory=list)  # the runs that a recipe such as compare works on

    # The settings of each group are checked against its `_target_` when that is built.
    axes: dict[str, str]  # the name that was chosen in each group
    recipe: dict[str, Any]
    task: dict[str, Any]
    prompt: dict[str, Any]
    wording: dict[str, Any]
    model: dict[str, Any]
    judge: dict[str, Any]
    penalty: dict[str, Any]
    grader: dict[str, Any] | None
    provider: dict[str, Any] | None
    teacher: dict[str, Any] | None
    guesser: dict[str, Any] | None

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Settings":
        given = {own.name: config[own.name] for own in fields(cls) if own.name in config}
        runs = given.get("runs", [])
        given["runs"] = [str(name) for name in (runs if isinstance(runs, list) else [runs])]
        given["budget"], given["gate"] = BudgetSettings(**config["budget"]), Gate(**config.get("gate", {}))
        return cls(**given)
