"""One command: a single run or a sweep, its mirror in MLflow, and its closing lines."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from harness import paths
from harness.cli.sweep import Sweep
from harness.errors import require
from harness.parts import release_models
from harness.records import Config, Run, State
from harness.results import folder, tracking
from harness.results.gate.settings import check_gate, gate_of
from harness.results.gate.summary import apply_gate
from harness.runs import config as configs
from harness.runs.context import Context, run_recipe

MAX_SHARDS = 1000


def run_command(arguments: Sequence[str], multirun: bool, config_dir: Path | None) -> Run:
    # The typed values serve if the command cannot be composed.
    settings: Config = {configs.key_of(own): own.partition("=")[2].strip("'\"") for own in arguments}
    try:
        settings = (command := Command(arguments, multirun, config_dir)).config
        return command.run()
    except BaseException as error:
        if settings.get("out") and str(settings.get("dry_run")).lower() != "true":
            folder.note_failure(paths.user_path(settings["out"]), str(error) or type(error).__name__)
        raise


class Command:
    def __init__(self, arguments: Sequence[str], multirun: bool, config_dir: Path | None) -> None:
        configs.register_configs(config_dir)
        with configs.explained():
            overrides = configs.prepared(arguments, sweep=multirun)
            tree = configs.compose_tree(_first_cell(overrides))
            # An experiment's grid counts as typed, unless the command sets the same key.
            typed = set(map(configs.key_of, overrides))
            grid = [f"{key}={value}" for key, value in (tree.hydra.sweeper.params or {}).items() if key not in typed]
            if grid:
                overrides = grid + overrides
                tree = configs.compose_tree(_first_cell(overrides))
        self.config = configs.resolved(tree, tree.hydra)
        shards = self._shards(overrides)
        as_jobs = tree.hydra.runtime.choices["hydra/launcher"] != "basic"
        swept = multirun or grid or shards or as_jobs
        self.sweep = Sweep(overrides + shards, self.config, config_dir, as_jobs) if swept else None
        self._gate = gate_of(self.config)
        check_gate(self._gate, self.config["recipe"]["name"], is_sweep=bool(multirun or grid))
        varied = (configs.key_of(override) for override in overrides if len(configs.choices(override)) > 1)
        require(not any(key.startswith("gate.") for key in varied), "A gate holds for the whole sweep. Give one value.")

    def show(self) -> None:
        shown = {name: value for name, value in self.config.items() if name not in ("axes", "wording")}
        print(yaml.safe_dump(shown, allow_unicode=True, sort_keys=False))

    def run(self) -> Run:
        tracked = self.config["tracking"] and not self.config.get("dry_run")
        tracker = (
            tracking.Tracker(self.config["mlflow_experiment"], self.config["tracking_traces"]) if tracked else None
        )
        place = None
        try:
            with folder.running(self.config, place := self._folder()) as run:
                if self.sweep:
                    self.sweep.run(run, on_cell=tracker.mirror if tracker else None)
                else:
                    run_recipe(Context(run))
                if not self.config["dry_run"]:
                    apply_gate(self._gate, run)
                elif self._gate.limits:
                    print("A dry run does not try the gate.")
        except BaseException:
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

    def _shards(self, overrides: Sequence[str]) -> list[str]:
        """The override that makes one cell of each shard."""
        shards = self.config["shards"]
        require(1 <= shards <= MAX_SHARDS, f"shards must be from 1 to {MAX_SHARDS:,}.")
        require(self.config["shard"] is None, "Leave out shard: shards=N runs each of them.")
        swept = (configs.key_of(override) for override in overrides if len(configs.choices(override)) > 1)
        require("shards" not in swept, "shards takes one number.")
        if shards == 1 or self.config["dry_run"]:
            return []
        require(self.config["recipe"]["name"] == "evaluate", "Only an evaluation can be split into shards.")
        return [f"shard=range({shards})"]

    def _folder(self) -> Path:
        if self.config["out"]:
            out = paths.user_path(self.config["out"])
            if not (self.config["dry_run"] and out.is_dir() and any(out.iterdir())):  # a dry run moves nothing aside
                return out
        recipe = "sweep" if self.sweep else self.config["recipe"]["name"]
        axes = self.config["axes"]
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
        if tracker.experiment != (asked := self.config["mlflow_experiment"]):
            lines.append(f"The experiment '{asked}' was deleted, so this is in '{tracker.experiment}'.")
        if lines:
            print("MLflow:  " + "\n         ".join(lines))


def _first_cell(overrides: Sequence[str]) -> list[str]:
    return [configs.choices(override)[0] for override in overrides]
