"""One run in a comparison, with its name there. Tasks build their comparison tables from these."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.records import Run, State

WITHOUT_MEANING = {"GOLD": "BASE", "FEW_SHOT_GOLD": "FEW_SHOT"}  # a prompt that gives the meaning → its control
_BARE_AXES = ("model", "prompt", "remedy", "task", "year", "data")  # their values need no `key=` in a name


@dataclass(eq=False)
class Entry:
    run: Run
    settings: dict[str, str]  # those that tell the runs apart
    seeds: Sequence["Entry"] = ()  # if set, `run` is these runs pooled, and exists only in memory

    @property
    def members(self) -> Sequence["Entry"]:
        return self.seeds or [self]

    @cached_property
    def name(self) -> str:
        return (
            named(self.settings)
            or named({k: v for k, v in self.run.axes.items() if k in ("model", "prompt")})
            or self.run.recipe
        )

    @property
    def mark(self) -> str:
        """A suffix for the name of a run that is not complete."""
        if self.run.state is State.COMPLETE:
            return ""
        return " (unfinished)" if self.run.state is State.RUNNING else f" ({self.run.state})"

    @property
    def label(self) -> str:
        return self.name + (f" ({len(self.seeds)} seeds)" if self.seeds else "") + self.mark

    def model_name(self, without: Collection[str] = ()) -> str:
        """The model's name, and the settings that tell this run apart, except those in `without`."""
        others = {key: value for key, value in self.settings.items() if key not in without}
        return named({"model": self.run.axes.get("model", "")} | others)

    @property
    def scored(self) -> bool:
        """False for a run that broke off, whose rows are no fair sample, and for a recipe that has no rows."""
        return bool(self.run.rows and self.run.measures) and self.run.state in (State.COMPLETE, State.INCOMPLETE)

    @cached_property
    def parts(self) -> dict[str, str]:
        return part_prefixes(self.run)


def named(settings: Mapping[str, str]) -> str:
    """Joins settings into a name, such as `llama3 GOLD seed=2`."""
    bare = dict.fromkeys(settings[key] for key in _BARE_AXES if key in settings)
    return " ".join([*bare, *(f"{key}={value}" for key, value in settings.items() if key not in _BARE_AXES)])


def part_prefixes(run: Run) -> dict[str, str]:
    """The parts whose unweighted mean is the run's score, each with its metric prefix."""
    parts = {row.part for row in run.rows}
    return next((groups for groups in run.breakdowns.values() if set(groups) == parts), {})
