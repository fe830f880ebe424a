import json

import pytest

from harness.data.schemas import schema_problem, strict_schema
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.records import Request, Status
from tests.tiny_models import FLAN, SMOLLM, ask, user

STORY = user("Tell me a story about a fox.")
RATING = strict_schema("build#rating")


@pytest.fixture(scope="module", autouse=True)
def free_weights():
    yield
    weights.release()


@pytest.mark.parametrize("share_prefixes", [True, False])
def test_a_reply_is_held_to_its_schema_and_its_neighbour_is_not(share_prefixes):
    model = LocalModel(name=SMOLLM, max_tokens=12, share_prefixes=share_prefixes, top_p=0.9)
    held = [Request(messages=STORY, schema=RATING, temperature=heat, draw=n) for n, heat in enumerate((0, 2, 2))]
    free, *replies = ask(model, Request(messages=STORY), *held)
    assert "{" not in free.text and free.status is Status.CUT_OFF
    for reply in replies:
        assert reply.status is Status.OK and schema_problem(json.loads(reply.text), "build#rating") is None


def test_a_reply_that_runs_out_of_tokens_is_cut_off():
    (reply,) = ask(LocalModel(name=SMOLLM, max_tokens=2), Request(messages=STORY, schema=RATING))
    assert reply.status is Status.CUT_OFF and reply.text.startswith("{")


def test_a_model_that_cannot_write_braces_writes_freely():
    held, free = ask(
        LocalModel(name=FLAN, max_tokens=4), Request(messages=STORY, schema=RATING), Request(messages=STORY)
    )
    assert held.text == free.text != ""
