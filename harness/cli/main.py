"""The entry point: reads the flags, and turns the outcome into an exit status."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from harness import paths
from harness.cli.usage import usage
from harness.errors import UserError
from harness.records import State

QUICK_START = "experiment=quickstart"


def main(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # whatever the locale, a reply can be printed
    flags = _parser().parse_intermixed_args(arguments or [QUICK_START])
    if flags.help:
        print(usage(flags.config_dir))
        return 0

    from harness.cli.command import Command

    try:
        command = Command(flags.overrides, flags.multirun, flags.config_dir)
        if flags.cfg:
            command.show()
            return 0
        return 0 if command.run().state is State.COMPLETE else 1
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.filename is None:
            raise
        print(f"Error: {error.filename}: {error.strerror}.", file=sys.stderr)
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
