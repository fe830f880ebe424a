"""recipe=suite: several tasks in one run, with their mean."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

import yaml

from harness import paths
from harness.data.text import read_text
from harness.errors import UserError, require
from harness.models.versions import mixed_in
from harness.money import joined_usage
from harness.records import Config, Measure, Row, Run
from harness.report import Note, severity_of
from harness.results import folder
from harness.results.measure import finish_measuring
from harness.results.metrics import add_metrics
from harness.results.present import present
from harness.runs import config as configs
from harness.runs.context import Context
from harness.runs.evaluation import finish_group
from harness.runs.overrides import key_of, prepared

MAX_TASKS, MAX_CHARACTERS = 200, 100_000
_SUITE_KEYS = ("recipe", "suite", "out", "gate", "hydra", "shards")
_COMMAND_KEYS = (*_SUITE_KEYS, "budget", "dry_run", "tracking", "tracking_traces", "epochs", "experiment")
_ACCURACY = Measure("accuracy")
_NO_BREAK_SPACES = "\u00a0\u2007\u202f"  # as in text pasted from a web page or a chat
_QUOTED_OR_NO_BREAK = re.compile(rf"""((?<!\w)(?:'[^'\n]*'|"[^"\n]*"))|[{_NO_BREAK_SPACES}]""")


def suite(ctx: Context, typed: list[str]) -> None:
    run, named = ctx.run, ctx.config["suite"]
    gate = {"gate": ctx.config["gate"]}  # under which each task needs fresh replies
    members = {name: _config(name, member, typed) | gate for name, member in _members(named).items()}
    for name, config in members.items():  # a mistake in the last is found before the first is paid for
        _check(name, Context(run, ctx, config))
    run.axes["task"] = "+".join(members) if isinstance(named, list) else paths.user_path(named).stem
    runs = {
        name: ctx.child(folder.folder_name(name), {}, base=config, position=position)
        for position, (name, config) in enumerate(members.items())
    }
    if ctx.settings.dry_run or not all(member.metrics.get("n") for member in runs.values()):
        finish_group(run)  # a mean over the others would pass for the suite's
        return
    _pool(run, runs)
    present(run)


def _members(named: object) -> dict[str, list[str]]:
    """Each task's name in the table, and its settings as they would be typed."""
    if isinstance(named, list):
        require(named, "suite= names no task.")
        return {str(task): [f"task={task}"] for task in named}
    text = read_text(paths.user_path(str(named)))
    require(len(text) <= MAX_CHARACTERS, f"{named} has more than the limit of {MAX_CHARACTERS:,} characters.")
    example = "Write one line for each task, as in\n  wards: task=choice data=wards.csv"
    members: dict[str, list[str]] = {}
    try:
        tree = yaml.compose(_QUOTED_OR_NO_BREAK.sub(lambda found: found[1] or " ", text), yaml.BaseLoader)
        if not (isinstance(tree, yaml.MappingNode) and tree.value):
            raise UserError(f"{named} lists no tasks. {example}")
        for key, node in tree.value:
            parts = node.value if isinstance(node, yaml.SequenceNode) else [node]
            where = f"{named}, line {key.start_mark.line + 1}"
            require(all(isinstance(part.value, str) for part in [key, *parts]), f"{where} is nested. {example}")
            require(key.value not in members, f"{where}: two tasks are named {key.value}. Rename one.")
            members[key.value] = _split(node.value) if parts == [node] else [part.value for part in parts]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{named} cannot be read: {error}") from error
    require(len(members) <= MAX_TASKS, f"{named} has more than the limit of {MAX_TASKS} tasks.")
    return members


def _split(settings: str) -> list[str]:
    """Splits settings as a shell would, but keeps backslashes, which may be part of a Windows path."""
    words = shlex.shlex(settings, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    words.whitespace += _NO_BREAK_SPACES  # those of a line that is quoted as a whole
    return list(words)


def _config(name: str, task_overrides: Sequence[str], typed: Sequence[str]) -> Config:
    """Composes one task's config. The command's overrides win over the suite file's."""
    task_overrides = prepared(task_overrides, sweep=False)
    keys, given = ([key_of(override) for override in overrides] for overrides in (task_overrides, typed))
    require("task" not in given, "A suite names its own tasks. Leave out task=.")
    require("task" in keys, f"The suite's task {name} needs a setting task=NAME.")
    for key in keys:
        shared = key in ("model", "model.name") or key.partition(".")[0] in _COMMAND_KEYS
        require(not shared, f"The suite's task {name} sets {key}, which belongs to the whole command.")
    kept = [
        override
        for key, override in zip(given, typed, strict=True)
        if key.replace("/", ".").partition(".")[0] not in _SUITE_KEYS
    ]
    tree = configs.compose_tree(
        [*(override for key, override in zip(keys, task_overrides, strict=True) if key not in given), *kept]
    )
    return configs.resolved(tree)


def _check(name: str, ctx: Context) -> None:
    try:
        task = ctx.parts.task
        require(task.divisible(), "it stops early, so its rows give no fair mean. Leave it out.")
        require(not task.separate_runs(), "its data holds several runs. Choose one with task.results=NAME.")
        require(task.measures[0].bounds == (0, 1), "its score is no rate, so it cannot be averaged with the others.")
        require(ctx.dataset, "it has no items.")
    except UserError as error:
        raise UserError(f"The suite's task {name}: {error}") from error


def _pool(run: Run, runs: Mapping[str, Run]) -> None:
    """Joins the tasks' rows into one run, each task as a part. Tasks on the same terms share their clusters."""
    require(not (problem := mixed_in((member.models for member in runs.values()), run.config)), problem)
    with folder.adding_rows(run) as add:
        for name, member in runs.items():
            several = len({row.part for row in member.rows}) > 1
            for row in folder.read_rows(member.folder):
                add(_pooled(row, name, f"{name} {row.part}" if several else name, member))
    for name, member in runs.items():
        run.data_hashes |= {f"{name}/{file}": sha256 for file, sha256 in member.data_hashes.items()}
        run.notes += [Note(f"{note} ({name})", severity_of(note)) for note in member.notes]
        run.fall_short_unless_complete(name, member)
    for role in {role for member in runs.values() for role in member.models}:
        run.models[role] = joined_usage([member.models[role] for member in runs.values() if role in member.models])
        for name, value in (metric for member in runs.values() for metric in member.metrics.items()):
            if name.startswith(f"{role}/"):  # tokens and cost
                run.metrics[name] = run.metrics.get(name, 0) + value
    run.data = "; ".join(f"{name}: {member.data}" for name, member in runs.items())
    run.fixed_terms = all(member.fixed_terms for member in runs.values())
    scores = [measure.bounds for member in runs.values() for measure in member.measures if measure.name == "score"]
    run.measures = [_ACCURACY, Measure("score", (min(bounds[0] for bounds in scores if bounds), 1.0))]
    add_metrics(run)
    finish_measuring(run)


def _pooled(row: Row, name: str, part: str, member: Run) -> Row:
    value = member.measures[0].of(row)
    values = {} if value is None else {_ACCURACY.name: value}
    return replace(row, id=f"{name}/{row.id}", part=part, groups={"task": part}, values=values)
