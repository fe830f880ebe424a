import json
from dataclasses import dataclass

import pytest

from harness.adapt.remedy import Remedy, Treatment
from harness.parts import Model
from harness.records import Reply
from tests.knowing import knowing, sample_rows
from tests.results.recordings import said

ROWS = sample_rows()
TERMS = list(dict.fromkeys(row["term"] for row in ROWS))


class Pupil(Model):
    """Knows the terms that its `adapter` lists."""

    def __init__(self, adapter=()):
        self.answer = knowing(adapter, ROWS)

    async def reply(self, request):
        return Reply(text=self.answer(" ".join(message["content"] for message in request.messages)))


@dataclass
class Course(Remedy):
    name = "Course"
    form_only: bool = False  # then it helps on half of all terms, whichever were taught

    def adapt(self, lesson):
        return Treatment(model={"adapter": TERMS[::2] if self.form_only else [sense.term for sense in lesson.senses]})


COMMAND = (
    *("recipe=rag", f"+course._target_={__name__}.Course", "recipe.remedies=[course]", "data=sample"),
    *("task.templates=[0]", "model=recorded", f"model._target_={__name__}.Pupil"),
    *("forgetting.text=null", "forgetting.questions=null"),
)


@pytest.mark.parametrize(("terms", "held", "again"), [("24", 24, False), ("null", 20, True)])
def test_what_was_really_taught_survives_the_control(cli, terms, held, again):
    done = cli(*COMMAND, f"task.terms={terms}")
    assert (done.metrics["course/untaught_gain"], done.metrics["course/net_gap_closed"]) == (0, 1)
    assert 0.6 < done.metrics["course/net_gain_low"] < done.metrics["course/net_gain"] == 1
    assert f"On {held} terms that it was not taught" in said(done)
    assert ("applied a second time" in said(done)) == again


def test_harm_to_untaught_terms_is_named_and_does_not_count_as_gain(cli):
    known = json.dumps(TERMS[::2], separators=(",", ":"))  # the course replaces these
    done = cli(*COMMAND, "task.terms=24", f"+model.adapter={known}")
    metrics = {name.removeprefix("course/"): value for name, value in done.metrics.items()}
    assert metrics["untaught_gain_high"] < 0 < metrics["net_gain"] == metrics["gain"]
    assert metrics["net_gap_closed"] == metrics["gap_closed"] and metrics["net_gain_low"] <= metrics["gain_low"]
    assert "so it harms other terms" in said(done)


def test_a_gain_on_any_term_is_not_called_teaching_and_the_control_joins_no_comparison(cli):
    done = cli(*COMMAND, "+course.form_only=true")
    assert done.metrics["course/gain"] == pytest.approx(0.5)
    assert done.metrics["course/net_gain_low"] < 0 < done.metrics["course/net_gain_high"]
    assert "not shown to teach the terms" in said(done)
    compared = cli("recipe=compare", f"runs=[{done.folder}]").json("comparison.json")
    assert len({row[side] for row in compared for side in "ab"}) == 4
