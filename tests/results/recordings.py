"""Small runs with known outcomes, made through the command line from files of recorded replies."""

import json

OPTIONS = ["north", "south", "east", "west"]


def question(number, right=True, **changes):
    gold = number % 4
    row = {"id": f"q{number}", "question": f"Which way is town {number}?", "choices": OPTIONS, "answer": "ABCD"[gold]}
    return row | {"prediction": "ABCD"[gold if right else (gold + 1) % 4]} | changes


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def recorded(cli, folder, name, rows, *arguments, status=0):
    data = written(folder / f"{name}.jsonl", rows)
    return cli("task=choice", "model=recorded", f"data={data}", f"out={folder / name}", *arguments, status=status)


def compared(cli, *runs, more=()):
    return cli("recipe=compare", f"runs=[{','.join(str(run.folder) for run in runs)}]", *more)


def said(outcome):
    """What was printed, whatever its line breaks and alignment."""
    return " ".join(outcome.stdout.split())
