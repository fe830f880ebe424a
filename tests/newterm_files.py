"""Small NewTerm files for tests."""

import json

from harness.tasks.newterm.files import SAMPLE


def sample_rows(name):
    return [json.loads(line) for line in (SAMPLE / f"{name}.jsonl").read_bytes().splitlines()]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def right_reply(row):
    return ("YES" if row["gold"] else "NO") if isinstance(row["gold"], bool) else "ABCD"[row["gold"]]


def write_results(path, rows, reply=right_reply):
    return write_rows(path, [{**row, "prompt_id": t, "response": reply(row)} for row in rows for t in range(3)])
