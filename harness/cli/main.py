"""The entry point: reads the flags, and turns the outcome into an exit status. --help imports nothing heavy."""

import argparse
import io
import os
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from harness import paths
from harness.errors import UserError, file_problem
from harness.invocation import Invocation
from harness.records import State
from harness.redaction import hiding_output

EXAMPLES = """\
Does a language model understand what it was never taught, and how sure is that number?

The quick start, on bundled terms
  python -m harness
Find your terms in your documents
  python -m harness recipe=mine data=wiki/
See which of them a model lacks, and with a teacher which remedy helps
  python -m harness recipe=glossary data=glossary.csv model=llama3
  python -m harness recipe=glossary data=glossary.csv model=llama3 model@teacher=claude-sonnet-5-6
Evaluate a model, or a grid of settings
  python -m harness task=coma prompt=FEW_SHOT_GOLD model=llama3
  python -m harness -m task=newterm prompt=BASE,GOLD model=llama3,mistral
Fail a CI job if a new run is worse than the baseline
  python -m harness recipe=compare runs=[BASELINE,NEW] gate.max_drop=0.05

The choices:"""

SETTINGS = """\
  data            unset: the published data; sample: the bundled set; or a file or folder
  year            NewTerm edition: 2022, 2023, 2024, multilingual
  prompt.answer   generate, letter (likeliest label), likelihood (likeliest option text)
  model@ROLE      a second model, as grader, provider, teacher or guesser; then grader.name=...
  limit, seed     a seeded subset of the items; the seed of all randomness
  out             the run's folder; by default a new one under HARNESS_HOME (./outputs)
  dry_run         true shows prompts and an estimate, and calls nothing
  budget.tokens   a cap for the whole command; also budget.cost
  gate.at_least   exit with status 3 unless the score is shown to reach this; gate.max_drop for a comparison
  shards          split each run into so many cells; hydra/launcher=slurm runs cells as jobs
  resume          false asks the model again instead of reusing stored replies
  model.version   names what answers behind an address, so that a gate may reuse its stored replies
  tracking        false turns MLflow off

  -m, --multirun      run every combination of comma-separated values
  --config-dir DIR    also look in DIR for your own configs and classes
  --cfg job           show every setting of this command and stop
"""

QUICK_START = "experiment=demo"


def usage(config_dir: Path | None) -> str:
    lines = []
    for group in ("task", "prompt", "model", "judge", "penalty", "recipes", "experiment"):
        roots = [paths.CONF, paths.ROOT, *([config_dir] if config_dir else [])]
        folders = [group, "remedy"] if group == "recipes" else [group]  # each remedy is a recipe too
        names = sorted({path.stem for root in roots for name in folders for path in (root / name).glob("*.yaml")})
        label = f"  {group.removesuffix('s'):<16}"
        lines.append(
            textwrap.fill(
                ", ".join(names),
                100,
                initial_indent=label,
                subsequent_indent=" " * 18,
                break_on_hyphens=False,
            )
        )
    return "\n".join([EXAMPLES, *lines, "", SETTINGS])


def main(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # whatever the locale, a reply can be printed
    flags = _parser().parse_intermixed_args(arguments or [QUICK_START])
    if flags.help:
        print(usage(flags.config_dir))
        return 0

    with Invocation().active(), hiding_output():
        return _status_of(flags)


def _status_of(flags: argparse.Namespace) -> int:
    from harness.cli.command import Command, run_command

    try:
        if flags.cfg:
            Command(flags.overrides, flags.multirun, flags.config_dir).show()
            return 0
        run = run_command(flags.overrides, flags.multirun, flags.config_dir)
        return 3 if run.gate == "failed" else 0 if run.state is State.COMPLETE else 1
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.filename is None:
            raise
        print(f"Error: {file_problem(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. All replies so far are kept: the same command goes on from here.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m harness", add_help=False)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job"])
    parser.add_argument("-cd", "--config-dir", type=paths.user_path)
    return parser
