"""The context gives a recipe or a remedy its run, settings and parts, and makes its model calls and child runs.

A recipe's YAML gives its `name`, a `_target_` function, and that function's settings. The function may also ask for
`run` and `ctx`. The YAML may list the `axes` that describe such a run, and say `dry_run: true` if it can do one.
"""

import asyncio
import copy
import inspect
import sys
import traceback
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from harness.config import Settings
from harness.errors import UserError, require
from harness.invocation import current
from harness.models.stopping import INTERRUPTED
from harness.models.stored import Models
from harness.money import joined_usage
from harness.progress import each
from harness.records import AXES, SECOND_MODELS, Config, Dataset, Reply, Request, Row, Run, State, Status
from harness.results import folder
from harness.runs.assembly import Parts, assemble, build_models, check_epochs
from harness.runs.cache import Cache
from harness.runs.checks import with_sound_golds
from harness.runs.config import check_settings, compose
from harness.runs.spending import accounted
from harness.serial import digest
from harness.settings import instantiate
from harness.tasks.arranging import in_epochs

if TYPE_CHECKING:
    from harness.models.embeddings import Vectors

T = TypeVar("T")
Changes = Mapping[str, Any]  # by dotted key: {"model.temperature": 1, "teacher": None}
_ABOUT_THE_RECIPE = ("name", "axes", "dry_run")


class Context:
    def __init__(self, run: Run, parent: "Context | None" = None, config: Config | None = None) -> None:
        self.run = run
        self.config = config or run.config
        self.settings = Settings.of(self.config)
        self.invocation = current()
        self.cached: Cache = parent.cached if parent else Cache(self.settings.resume)
        self._loaded: dict[str, Dataset] = parent._loaded if parent else {}

    @cached_property
    def parts(self) -> Parts:
        return assemble(self.config)

    @cached_property
    def dataset(self) -> Dataset:
        """The items that the judge can judge, checked against the prompt."""
        parts = self.parts
        dataset = parts.judge.select(with_sound_golds(self.load(), parts.task, parts.judge))
        require(len(dataset.items), f"There is nothing to evaluate in {dataset.description}.")
        if self.settings.limit is not None and "limit" not in inspect.signature(type(parts.task)).parameters:
            dataset.notes.append(f"{type(parts.task).__name__} has no parameter named limit, so it did not get limit=.")
        if not parts.recorded:
            parts.prompt.check(dataset.examined)
        if (epochs := self.settings.epochs) > 1:
            check_epochs(parts, dataset)
            dataset.items = in_epochs(dataset.items, epochs)
        return dataset

    def load(self) -> Dataset:
        """All the task's items. A task that `shares_items` reads them once for a run and those inside it."""
        task = self.parts.task
        if not vars(type(task)).get("shares_items"):
            return task.load()
        if not self.is_loaded:
            self._loaded[self._task_key] = task.load()
        return Dataset(**{name: copy.copy(value) for name, value in vars(self._loaded[self._task_key]).items()})

    @property
    def is_loaded(self) -> bool:
        return self._task_key in self._loaded

    def changed(self, changes: Changes) -> "Context":
        """A context for the same run with other settings."""
        config = _changed(self.config, changes)
        return self if config == self.config else Context(self.run, self, config)

    def call(
        self, work: Callable[[Models], Awaitable[T]], models: Models | None = None, *, keep_partial: bool = False
    ) -> T:
        """Runs `work` with the models, by default new ones from the config. Their calls are budgeted and recorded.

        Ctrl-C, a spent budget or a dead server ends the command. With `keep_partial` it only leaves the run incomplete.
        """
        models = build_models(self.config) if models is None else models

        async def surrounded() -> T:
            async with self.calling(models):
                return await work(models)

        try:
            result = asyncio.run(surrounded())
        except UserError:
            if models.stop.reason == INTERRUPTED:
                raise KeyboardInterrupt from None
            raise
        require(not models.stop.spoilt, models.stop.reason)
        if (reason := models.stop.reason) and keep_partial:
            self.run.fall_short(reason)
        elif reason == INTERRUPTED:
            raise KeyboardInterrupt
        elif reason:
            raise UserError(f"{reason}\n{models.next_step}")
        return result

    def ask(self, role: str, requests: Sequence[Request], label: str = "asking") -> list[Reply]:
        """One reply to each request. A failed call ends the command, so that no result rests on a gap."""
        require(role in ("model", *SECOND_MODELS), f"ctx.ask: a role is model or one of {', '.join(SECOND_MODELS)}.")
        require(self.config[role], f"This asks a second model. Name it, as in model@{role}=llama3.")
        replies = self.call(lambda models: each(label, models[role].reply, requests))
        if failed := [reply for reply in replies if reply.status is Status.ERROR]:
            raise UserError(
                f"{len(failed)} of {len(replies)} calls to the {role} failed: {failed[0].error}\n"
                "The other replies are kept: the same command asks only for the rest."
            )
        return replies

    def embed(
        self, name: str, texts: Sequence[str], role: str = "embedder", prices: Config | None = None, resume: bool = True
    ) -> "Vectors":
        """One unit row for each text. A hosted model's tokens and cost are recorded under `role`."""
        from harness.models.embeddings import embed

        return embed(name, texts, self.call, role, prices or {}, resume)

    def child(
        self,
        name: str,
        changes: Changes,
        recipe: "str | Callable[[Context], None]" = "evaluate",
        *,
        base: Config | None = None,
        position: int = 0,
    ) -> Run:
        """A run inside this one's folder, with `changes` made to this config or to `base`.

        `recipe` is a recipe's name, or a function of the child's context. A failure shows in the child's `state`.
        """
        config = _changed(base or self.config, changes)
        if isinstance(recipe, str):
            own = compose([f"recipe={recipe}"])
            config |= {key: value for key, value in own.items() if key == "recipe" or key not in config}
            recipe = run_recipe
        child = folder.load(run_inside(self.run, config, name, recipe, position, self), rows=False)
        return child if child.state is State.FAILED else folder.load(child.folder)

    async def rows(self, changes: Changes, window: int | None = None) -> AsyncGenerator[Row, None]:
        """The rows of an evaluation with these changes, for use inside `call`. Closing it cancels what is in flight."""
        own = Context(self.run, self, _changed(self.config, changes))
        stop, runner = own.parts.models.stop, own.parts.runner()
        rows = own.parts.task.conduct(own.dataset.items, lambda items, most: runner.rows(items, most or window))
        async with self.calling(own.parts.models), aclosing(rows):
            async for row in rows:
                if stop.reason:
                    raise UserError(stop.reason)
                yield row

    @property
    def _task_key(self) -> str:
        return digest(self.parts.recorded, [self.config[key] for key in ("task", "data", "year", "limit", "seed")])

    @asynccontextmanager
    async def calling(self, models: Models) -> AsyncIterator[None]:
        """For further models inside `call`: their calls are budgeted and recorded, and they are closed at the end."""
        for model in models.values():
            model.command = self.invocation.id
        with models.stop.listening(self.invocation):
            try:
                with accounted(self.invocation, self.run, models):
                    yield
            finally:
                for role, model in models.items():
                    await model.close()
                    self.run.libraries = self.run.libraries | folder.versions_of(tuple(model.model.libraries))
                    if models.described:
                        self.run.models[role] = joined_usage([self.run.models.get(role, {}), model.describe()])


def run_recipe(ctx: Context) -> None:
    run, recipe = ctx.run, ctx.settings.recipe
    require(
        not run.settings.dry_run or recipe.get("dry_run"),
        f"recipe={recipe['name']} has no dry run. Try it on a few items with limit= instead.",
    )
    run.axes = {axis: value for axis, value in run.axes.items() if axis in recipe.get("axes", run.axes)}
    settings = {key: value for key, value in recipe.items() if key not in _ABOUT_THE_RECIPE}
    instantiate(settings, "recipe", {"run": run, "ctx": ctx})


def run_inside(
    group: Run,
    config: Config,
    name: str,
    recipe: Callable[[Context], None],
    position: int = 0,
    parent: Context | None = None,
) -> Path:
    """Make a run inside the group's folder. A failure is recorded in that run, and does not stop the group."""
    settings = {key: value for key, value in config.items() if key != "out"}
    place = group.folder / "_".join(filter(None, [name, digest(settings, length=6)]))
    require(place.parent == group.folder, f"{name!r} names a run's folder, and cannot hold a slash.")
    try:
        with folder.running(config, place, group, position) as run:
            recipe(Context(run, parent))
    except UserError as error:
        print(f"{place.name} failed: {error}", file=sys.stderr)
    except Exception as error:
        if isinstance(error, OSError) and error.filename:  # the other runs would fare no better
            raise
        traceback.print_exc()
    return place


def _changed(config: Config, changes: Changes) -> Config:
    """The config with these changes. Only its top level is checked here; a part is checked when it is built."""
    labels = {}
    for key, value in changes.items():
        group, dotted, rest = key.partition(".")
        require(group in config, f"There is no setting {key} to change.")
        require(
            dotted or group not in (*AXES, *SECOND_MODELS) or not isinstance(value, str),
            f'A context changes settings, such as "prompt.meaning", and cannot choose {key}={value} by its name.',
        )
        config = _with(config, key, value)
        if rest == "name" and group in config["axes"]:
            labels[group] = str(value)
    check_settings(config)
    return config | {"axes": config["axes"] | labels}


def _with(node: Config, key: str, value: Any) -> Config:
    name, dotted, rest = key.partition(".")
    require(not dotted or isinstance(node.get(name), dict), f"There is no setting {key} to change.")
    return node | {name: _with(node[name], rest, value) if dotted else value}
