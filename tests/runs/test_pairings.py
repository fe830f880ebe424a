"""The axes compose: each task runs with each prompt, judge and penalty, or refuses it before any call."""

import pytest

from harness import paths
from harness.records import Reply
from tests.conftest import ROOT
from tests.scripted import Script


def choices(group):
    return sorted(path.stem for path in (paths.CONF / group).glob("*.yaml"))


def agreeable(request):
    return Reply(text="Yes. Goodbye", logprobs=tuple(-1.0 - n for n in range(len(request.candidates))), output_tokens=3)


SMALL = {
    "quacer": ["task.auto_pivots=1"],
    "usage": [f"glossary={ROOT / 'examples' / 'support_assistant' / 'glossary.csv'}"],
    "clarq": ["task.provider_mode=likelihood"],
    "coma": ["task.templates=[0]"],
}
# Each of these is another task's class with other data, and refuses what that one refuses.
VARIANTS = {"cost", "csj", "newterm", "arc", "mmlu", "squad"}


@pytest.mark.parametrize("task", [task for task in choices("task") if task not in VARIANTS])
@pytest.mark.parametrize("axis", ["prompt", "judge", "penalty"])
def test_every_pairing_runs_or_is_refused(cli, task, axis):
    ran = []
    for choice in choices(axis):
        script = Script(agreeable)
        roles = ["model", *["grader"] * (axis == "judge" or task == "explain"), *["provider"] * (task == "clarq")]
        models = [argument for role in roles for argument in script.arguments(role)]
        done = cli(
            f"task={task}", f"{axis}={choice}", "data=sample", "limit=2", *SMALL.get(task, []), *models, status=None
        )
        if done.status == 2:
            assert "\nError: " in f"\n{done.stderr}", (choice, done.stderr)  # a glossary's first terms may come before
            assert not script.requests, (choice, done.stderr)
        else:
            assert done.status == 0, (choice, done.stderr)
            assert done.metrics["n"] == len(done.rows) > 0, choice
            ran.append(choice)
    assert ran
