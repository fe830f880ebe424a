"""One command: a single run or a sweep, its mirror in MLflow, and its closing lines."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from harness import paths
from harness.cli.sweep import Sweep
from harness.config import Settings
from harness.errors import require
from harness.parts import release_models
from harness.records import Run, State
from harness.results import folder, tracking
from harness.results.gate.evidence import check_limits
from harness.results.gate.summary import apply_gate
from harness.runs import config as configs
from harness.runs.context import Context, run_recipe
from harness.runs.overrides import choices, key_of, prepared

MAX_SHARDS = 1000


def run_command(arguments: Sequence[str], multirun: bool, config_dir: Path | None) -> Run:
    """Call this inside an active Invocation."""
    typed = {key_of(argument): argument.partition("=")[2].strip("'\"") for argument in arguments}
    out, dry_run = typed.get("out"), typed.get("dry_run", "").lower() == "true"  # in case it cannot be composed
    try:
        command = Command(arguments, multirun, config_dir)
        out, dry_run = command.settings.out, command.settings.dry_run
        return command.run()
    except BaseException as error:
        if out and not dry_run:
            folder.note_failure(paths.user_path(out), str(error) or type(error).__name__)
        raise


class Command:
    def __init__(self, arguments: Sequence[str], multirun: bool, config_dir: Path | None) -> None:
        configs.use_configs(config_dir)
        with configs.explained():
            overrides = prepared(arguments, sweep=multirun)
            tree = configs.compose_tree(_first_cell(overrides))
            # An experiment's grid counts as typed, unless the command sets the same key.
            typed = set(map(key_of, overrides))
            grid = [f"{key}={value}" for key, value in (tree.hydra.sweeper.params or {}).items() if key not in typed]
            if grid:
                overrides = grid + overrides
                tree = configs.compose_tree(_first_cell(overrides))
        self.config = configs.resolved(tree)
        self.settings = settings = Settings.of(self.config)
        recipe, varied = settings.recipe["name"], [key_of(own) for own in overrides if len(choices(own)) > 1]
        require(not any(key.startswith("gate.") for key in varied), "A gate holds for the whole sweep. Give one value.")
        check_limits(settings.gate, recipe, is_sweep=bool(multirun or grid))
        require(
            recipe != "evaluate" or not settings.glossary or settings.gate.is_set or "glossary" in settings.judge,
            "Only the remedies, task=usage and a gate read glossary=. Add recipe=lookup, or leave it out.",
        )
        shards = self._shards(varied)
        as_jobs = tree.hydra.runtime.choices["hydra/launcher"] != "basic"
        swept = multirun or grid or shards or as_jobs
        self.sweep = Sweep(overrides + shards, self.config, config_dir, as_jobs) if swept else None

    def show(self) -> None:
        shown = {name: value for name, value in self.config.items() if name not in ("axes", "wording")}
        print(yaml.safe_dump(shown, allow_unicode=True, sort_keys=False))

    def run(self) -> Run:
        settings = self.settings
        tracked = settings.tracking and not settings.dry_run
        tracker = tracking.Tracker(settings.mlflow_experiment, settings.tracking_traces) if tracked else None
        place = run = None
        try:
            with folder.running(self.config, place := self._folder()) as run:
                if self.sweep:
                    self.sweep.run(run, on_cell=tracker.mirror if tracker else lambda _: None)
                else:
                    run_recipe(Context(run))
                if not self.settings.dry_run:
                    apply_gate(settings.gate, run)
                elif settings.gate.is_set:
                    print("A dry run does not try the gate.")
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and run:
                again = f"resume_from={settings.resume_from or run.id}"
                print(
                    f"An application, or a model under a gate, is asked afresh unless you add {again}.", file=sys.stderr
                )
            if tracker:
                tracker.abandon(place)
            raise
        finally:
            release_models()
        places = list(map(Path, run.tracked_instead)) or [run.folder]
        if tracker:
            for place in places:
                tracker.mirror(place)
        print(f"\nResults: {paths.shown(run.folder)}", flush=True)
        if tracker:
            self._await_mirror(tracker, run, places)
        if run.state is not State.COMPLETE:
            print(f"Incomplete: {run.problem}", file=sys.stderr)
        return run

    def _shards(self, varied: Sequence[str]) -> list[str]:
        """The override that makes one cell of each shard."""
        settings = self.settings
        require(settings.shards <= MAX_SHARDS, f"shards must be from 1 to {MAX_SHARDS:,}.")
        require(settings.shard is None, "Leave out shard: shards=N runs each of them.")
        require("shards" not in varied, "shards takes one number.")
        if settings.shards == 1 or settings.dry_run:
            return []
        require(settings.recipe["name"] == "evaluate", "Only an evaluation can be split into shards.")
        return [f"shard=range({settings.shards})"]

    def _folder(self) -> Path:
        if self.settings.out:
            out = paths.user_path(self.settings.out)
            if not (self.settings.dry_run and out.is_dir() and any(out.iterdir())):  # a dry run moves nothing aside
                return out
        recipe = "sweep" if self.sweep else self.settings.recipe["name"]
        axes = self.settings.axes
        return folder.new_folder(*([axes["task"], axes["prompt"], axes["model"]] if recipe == "evaluate" else [recipe]))

    def _await_mirror(self, tracker: tracking.Tracker, run: Run, places: Sequence[Path]) -> None:
        if problem := tracker.finish():
            again = shlex.quote(f"runs=[{','.join(map(paths.shown, places))}]")
            print(
                f"Warning: MLflow did not get this run ({problem}).\n"
                f"The files are whole. To try again: python -m harness recipe=track {again}",
                file=sys.stderr,
            )
            if run.tracked_instead:
                run.fall_short("Nothing was mirrored.")
                folder.save(run)
            return
        lines = []
        if not os.environ.get("MLFLOW_TRACKING_URI"):
            store = shlex.quote(f"sqlite:///{paths.shown(tracking.database())}")
            lines.append(f"mlflow ui --backend-store-uri {store}")
        lines += [link] if (link := tracking.link(tracker.address)) else []
        if tracker.experiment != (asked := self.settings.mlflow_experiment):
            lines.append(f"The experiment '{asked}' was deleted, so this is in '{tracker.experiment}'.")
        if lines:
            print("MLflow:  " + "\n         ".join(lines))


def _first_cell(overrides: Sequence[str]) -> list[str]:
    return [choices(override)[0] for override in overrides]
