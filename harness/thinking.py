"""Telling a reasoning model's answer from the thoughts before it."""

from collections.abc import Sequence

OPEN, CLOSE = "<think>", "</think>"


def final_answer(text: str) -> str:
    """What follows the thinking. The opening tag may have been in the prompt; open thoughts are no answer."""
    return text.rpartition(CLOSE)[2].partition(OPEN)[0].strip()


def stop_position(text: str, stops: Sequence[str], opened: bool = False) -> int | None:
    """Where a stop string ends the answer, if one does. `opened`: the prompt ended in an opening tag."""
    _, closed, answer = text.rpartition(CLOSE)
    if OPEN in answer or (opened and not closed):
        return None
    start = len(text) - len(answer.lstrip())
    return min((found for stop in stops if (found := text.find(stop, start)) >= 0), default=None)
