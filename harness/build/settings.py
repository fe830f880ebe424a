"""The settings in conf/build, checked before any model is called."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from harness.errors import UserError, require, require_extra
from harness.models.embeddings import HOSTED
from harness.records import Config
from harness.settings import Share, check_type, instantiate

MOST_ITEMS_PER_TERM = 20
_IN_SETS = ("coma", "csj")
_CATEGORY = re.compile(r"(?:(new|rare|frequent)(?:ly)? )?(?:(word|phrase)s? )?(?:(not|partially|fully) deduced )?")
_ALL_CATEGORIES = [
    f"{band} {shape} {level} deduced"
    for band, shape, level in product(("new", "rare", "frequent"), ("words", "phrases"), ("not", "partially", "fully"))
]


class Category(NamedTuple):
    """A part that the name leaves out is None, and rules no term out."""

    name: str
    band: str | None
    shape: str | None
    level: str | None


@dataclass(kw_only=True)
class Frequency:
    source: Literal["column", "corpus", "wordfreq", "search"] | None
    new_up_to: NonNegativeInt
    cutoff: str | None
    path: str | None
    language: str
    base_url: str
    key_env: str | None
    price: NonNegativeFloat | None

    def __post_init__(self) -> None:
        require(self.path or self.source != "corpus", "Name the corpus with build.frequency.path=FILE_OR_FOLDER.")
        require(self.cutoff or self.source != "search", "A search needs a date, as build.frequency.cutoff=2023-03-31.")
        try:
            self.last_day = None if self.cutoff is None else date.fromisoformat(self.cutoff)
        except ValueError:
            raise UserError(f"build.frequency.cutoff must be a date like 2023-03-31, not {self.cutoff!r}.") from None


@dataclass(kw_only=True)
class Embedder:
    name: str | None
    coma: str | None
    prices: dict[str, Any]


@dataclass(kw_only=True)
class Stages:
    """Which calls a build makes. They are listed in the wording's file, since each needs its template."""

    joined: bool
    related: dict[str, int]
    coma_splits: list[Literal["cause", "effect"]]
    coma_spares: NonNegativeInt
    coma_endings: Literal["written", "borrowed"]
    csj_everyday: bool
    sets: bool = False


@dataclass(kw_only=True)
class Settings:
    items_per_term: Annotated[int, Field(ge=1, le=MOST_ITEMS_PER_TERM)]
    tasks: list[Literal["coma", "cost", "csj"]]
    language: str | None
    columns: dict[str, Any]
    sheet: str | None
    categories: list[str] | Literal["all"]
    terms_per_category: PositiveInt
    frequency: Frequency
    candidates_per_item: PositiveInt
    attempts: PositiveInt
    temperature: NonNegativeFloat
    reply_tokens: PositiveInt | None
    embedder: Embedder
    scorer: dict[str, Any]
    skip_hardest: bool
    top_up: bool
    tolerance: Share
    prompts: dict[str, Any]
    extend: str | None = None
    constrain: bool = True
    joined: bool | None = None
    masked_by: Literal["guesser", "model"] | None = "guesser"

    def __post_init__(self) -> None:
        require(0 < len(self.tasks) == len(set(self.tasks)), "build.tasks needs at least one entry, and none twice.")
        require(
            self.frequency.source != "column" or self.columns.get("count") is not None,
            "Name the column of counts with build.columns.count=NAME.",
        )
        self.stages: Stages = _section(Stages, self.prompts.get("stages"), "build.prompts.stages")
        require(self.stages.coma_splits, "build.prompts.stages.coma_splits needs cause, effect or both.")
        require(
            self.joined in (None, self.stages.joined),
            "The wording decides whether calls are joined. In place of build.joined, add "
            f"wording@build.prompts={'build_joined' if self.joined else 'build'}.",
        )
        names = _ALL_CATEGORIES if isinstance(self.categories, str) else dict.fromkeys(self.categories)
        self.wanted = list(map(self._category, names))
        self.in_sets = [task for task in self.tasks if self.stages.sets and task in _IN_SETS]
        if self.in_sets == self.tasks:  # nothing is chosen by perplexity or likeness, so those models are not loaded
            self.scorer = {"name": None}
            if not any(category.level for category in self.wanted):
                self.embedder = Embedder(name=None, coma=None, prices={})
        self._require_libraries()

    def candidates(self, share: float) -> int:
        """How many to write for each term, of a kind that makes up this share of the items."""
        return max(min(2, self.candidates_per_item), math.ceil(self.candidates_per_item * self.items_per_term * share))

    def _category(self, name: str) -> Category:
        if not (parts := _CATEGORY.fullmatch(" ".join(name.lower().split()) + " ")):
            raise UserError(
                f"build.categories: '{name}' is no category. Name one like 'new words not deduced': new, rare or "
                "frequent; words or phrases; not, partially or fully deduced. Any of the three may be left out."
            )
        category = Category(name, *parts.groups())
        require(
            self.frequency.source or not category.band,
            f"'{name}' needs counts. Set build.frequency.source to column, corpus, wordfreq or search.",
        )
        require(
            self.embedder.name or not category.level,
            f"'{name}' needs embeddings. Set build.embedder.name, which may be {HOSTED}text-embedding-3-small.",
        )
        return category

    def _require_libraries(self) -> None:
        try:
            if any(name and not name.startswith(HOSTED) for name in (self.embedder.name, self.embedder.coma)):
                require_extra("adapt", "build.embedder")
            if self.scorer.get("name"):
                require_extra("local", "build.scorer")
        except UserError as error:
            raise UserError(f"{error}\nOr add build=hosted, which runs no model on this machine.") from None


def settings_of(config: Config, earlier_tasks: Sequence[str] = ()) -> Settings:
    node = config["build"]
    require(isinstance(node, dict), "Choose a config for build: default, hosted, small or published.")
    if node["tasks"] is None:
        stages: Stages = _section(Stages, node["prompts"].get("stages"), "build.prompts.stages")
        node = node | {"tasks": list(earlier_tasks or (_IN_SETS if stages.sets else ("coma", "cost", "csj")))}
    frequency = _section(Frequency, node["frequency"], "build.frequency")
    embedder = _section(Embedder, node["embedder"], "build.embedder")
    return instantiate(node | {"frequency": frequency, "embedder": embedder}, "build", {})


def _section(kind: type, node: Any, key: str) -> Any:
    check_type(node, dict[str, Any], key)
    return instantiate({**node, "_target_": f"{__name__}.{kind.__name__}"}, key, {})
