"""Whether two pieces of LaTeX have the same value, as math-verify decides it.

That runs in a process of its own, which is this file as a script. A reply such as 9^{9^{9^9}} keeps SymPy busy for
ever, and math-verify's time limit is a signal, which works only in a main thread and only between Python's steps.
"""

import atexit
import faulthandler
import json
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

MAX_CHARACTERS = 1_000
MAX_SECONDS = 20
_READY = "ready\n"
_lock = threading.Lock()


def same_value(gold: str, answer: str) -> bool | None:
    """None if the two could not be compared in time."""
    if max(len(gold), len(answer)) > MAX_CHARACTERS:
        return None
    with _lock:
        worker = _worker()
        assert worker.stdin and worker.stdout
        try:
            print(json.dumps([gold, answer, MAX_SECONDS]), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())
        except BaseException as error:  # after Ctrl-C too, or the next caller would get this one's verdict
            _stop(worker)
            _worker.cache_clear()
            if isinstance(error, OSError | ValueError):
                return None
            raise


@cache
def _worker() -> "subprocess.Popen[str]":
    # Without -P, the file numbers.py beside this one would hide Python's own.
    pipe = subprocess.PIPE
    worker = subprocess.Popen(
        [sys.executable, "-P", __file__], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    )
    atexit.register(_stop, worker)
    if not worker.stdout or worker.stdout.readline() != _READY:
        raise RuntimeError("math-verify could not be started. Try: python -c 'import math_verify'")
    return worker


def _stop(worker: "subprocess.Popen[str]") -> None:
    with suppress(OSError), worker:
        worker.kill()


def _serve() -> None:
    from latex2sympy2_extended import NormalizationConfig
    from math_verify import LatexExtractionConfig, parse, verify

    # Its rule for units would drop the h of 2x+3h.
    plain = NormalizationConfig(basic_latex=True, units=False, malformed_operators=True, nits=True, boxed="all")
    config = [LatexExtractionConfig(boxed_match_priority=0, normalization_config=plain)]
    print(end=_READY, flush=True)
    for line in sys.stdin:
        *texts, seconds = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)
        boxes = (r"\boxed{" + re.sub(r"√(\d+|\w)", r"\\sqrt{\1}", text) + "}" for text in texts)
        gold, answer = (parse(box, config, "no_fallback", "first_match", parsing_timeout=None) for box in boxes)
        print(json.dumps(verify(gold, answer, timeout_seconds=None)), flush=True)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve()
