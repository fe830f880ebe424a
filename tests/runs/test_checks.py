"""What users' classes return: the obvious spelling is accepted, and anything else is named with its mend."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness.adapt.remedy import Outcome, Remedy, Treatment
from harness.parts import Judge, Model, Penalty, Prompt, Task
from harness.records import Dataset, Form, Item, Reply, Request, Status, Verdict

RETURNS = {}
OPEN = Item(id="q", form=Form.OPEN, kind="qa", question="Six times seven?", gold=("42",))
CHOICE = replace(OPEN, form=Form.CHOICE, kind="choice", options=("41", "42"), labels=("A", "B"), gold="B")
TRUTH = replace(OPEN, form=Form.TRUTH, gold=True)


class Quiz(Task):
    def __init__(self, **_): ...

    def forms(self):
        return RETURNS["forms"]

    def load(self):
        return RETURNS["load"]


class Oracle(Model):
    storable = False
    batches = meter = release = "names that a class of version 0.1 was free to use"

    def reply(self, request):
        return RETURNS["reply"]

    def answer_modes(self):
        return {"generate", "letter"}


class Formless(Judge):
    async def judge(self, item, episode):
        return RETURNS["judge"]


class Umpire(Formless):
    forms = Form.OPEN


class Literal(Umpire):
    async def judge(self, item, episode):
        return episode.reply.text == item.gold


class Idle(Judge):
    forms = frozenset(Form)


class Fine(Penalty):
    def score(self, item, episode, verdict):
        return RETURNS["score"]


class Asking(Prompt):
    forms = frozenset(Form)

    def __init__(self, **_): ...

    def request(self, item, history=()):
        return RETURNS["request"]


class Cure(Remedy):
    name = "Cure"

    def adapt(self, lesson):
        return RETURNS["adapt"]


def own(group, kind):
    return f"{group}._target_={__name__}.{kind.__name__}"


def command(item=OPEN, reply="42", **returns):
    RETURNS.clear()
    RETURNS.update(
        {"forms": {item.form}, "load": Dataset(items=[item], description="a quiz"), "reply": reply} | returns
    )
    parts = {"judge": ("judge", Umpire), "score": ("penalty", Fine), "request": ("prompt", Asking)}
    task = "choice" if item.form is Form.CHOICE else "qa"
    chosen = [own(*parts[name]) for name in returns if name in parts]
    return [f"task={task}", own("task", Quiz), "model=recorded", own("model", Oracle), *chosen]


@pytest.mark.parametrize("gold", ["42", 42, ["42"], {"42"}, np.int64(42)])
def test_one_accepted_answer_is_not_taken_letter_by_letter(cli, gold):
    for reply, accuracy in (("4", 0), ("42", 1)):
        assert cli(*command(replace(OPEN, gold=gold), reply)).metrics["accuracy"] == accuracy


@pytest.mark.parametrize("judge", [["judge=f1"], ["judge=cascade", "model@grader=recorded", own("grader", Oracle)]])
def test_other_judges_take_a_single_answer_whole_too(cli, judge):
    assert cli(*command(replace(OPEN, gold="42"), "4"), *judge, status=None).rows[0]["correct"] is not True
    assert cli(*command(replace(OPEN, gold="42"), "42"), *judge).rows[0]["correct"] is True


def test_a_users_judge_gets_the_gold_as_their_task_wrote_it(cli):
    assert cli(*command(replace(OPEN, gold="42")), own("judge", Literal)).metrics["accuracy"] == 1


@pytest.mark.parametrize(
    "returns",
    [
        {"load": [replace(OPEN, id=7, form="open", groups={"level": 1})], "forms": "open-answer"},
        {"load": Dataset(items=iter([OPEN]), description="a generator")},
        {"item": replace(CHOICE, options=[41, 42], labels=(), gold="42"), "reply": "B"},
        {"item": replace(CHOICE, gold="b"), "reply": "B"},
        {"reply": Reply(text="42", status="ok", flags="cached", output_tokens=np.int64(1), details={"p": np.ones(1)})},
        {"judge": True},
        {"judge": Verdict(correct=np.True_, answer=np.float32(42))},
        {"score": np.float32(1)},
        {"request": "Six times seven?"},
    ],
)
def test_an_obvious_spelling_is_accepted(cli, returns):
    metrics = cli(*command(**returns)).metrics
    assert (metrics["accuracy"], metrics["score"], metrics["n"]) == (1, 1, 1)
    assert "c" not in metrics


def test_a_truth_value_may_be_written_as_a_word(cli):
    item = replace(TRUTH, kind="csj", gold="False", fields={"term": "x"})
    assert cli(*command(item, "NO"), "wording=newterm", "judge=careful").metrics["accuracy"] == 1


def test_a_verdict_keeps_the_meaning_that_its_judge_gave_it(cli):
    metrics = cli(*command(judge=Verdict(correct=None, status=Status.UNPARSED))).metrics
    assert (metrics["n"], metrics["unparsed"]) == (0, 1)


def test_a_missing_verdict_is_counted_and_repeated_ids_are_told(cli):
    done = cli(*command(load=[OPEN, OPEN], judge=Verdict(correct=None)), "limit=1", status=1)
    assert (done.metrics["judge_failures"], [row["id"] for row in done.rows]) == (2, ["q", "q~2"])
    assert "repeat an earlier id" in done.stdout and "did not get limit=" in done.stdout


@pytest.mark.parametrize(
    ("returns", "words"),
    [
        ({"load": None}, "Quiz.load: it returned None. Return Dataset("),
        ({"load": [{"question": "Why?"}]}, "Quiz.load: an item is {"),
        ({"load": [CHOICE]}, "forms() does not list. Add Form.CHOICE"),
        ({"forms": None}, "Quiz.forms: forms is None"),
        ({"item": replace(OPEN, gold=None)}, "Quiz.load: the gold of item 'q' is None. Give the accepted"),
        ({"item": replace(OPEN, gold=Path("a"))}, "which JSON cannot"),
        ({"item": replace(CHOICE, gold=1)}, "is 1. Give the right option's label, one of A, B"),
        ({"item": replace(CHOICE, options="41 42")}, "the options of item 'q' are one text"),
        ({"item": replace(CHOICE, labels=("A",))}, "a label of its own"),
        ({"reply": None}, "Oracle.reply: it returned None. Return Reply("),
        ({"reply": Reply(text=None)}, "Oracle.reply: Reply.text is None"),
        ({"reply": Reply(status="failed")}, "Reply.status is 'failed'. Give one of Status.OK"),
        ({"judge": None}, "Umpire.judge: it returned None. Return Verdict("),
        ({"judge": Verdict(correct="no")}, "Umpire.judge: Verdict.correct is 'no'"),
        ({"judge": Verdict(correct=0.7)}, "Partial credit"),
        ({"judge": Verdict(correct=True, details={"at": Path("a")})}, "Verdict.details holds"),
        ({"score": float("nan")}, "Fine.score: the score is nan"),
        ({"request": Request(messages="Hi")}, "Asking.request: Request.messages is 'Hi'"),
    ],
)
def test_anything_else_names_the_class_the_field_and_the_mend(cli, returns, words):
    assert words in cli.refused(*command(**returns))


def test_an_incomplete_class_is_refused(cli):
    assert "Formless: it does not say which items it takes" in cli.refused(*command(), own("judge", Formless))
    assert "Idle has no method judge" in cli.refused(*command(), own("judge", Idle))
    assert "Give one for each of request.candidates" in cli.refused(*command(CHOICE), "prompt.answer=letter")
    assert cli(*command(reply=Reply(status=Status.ERROR, error=OSError("down"))), status=1).rows[0]["error"] == "down"


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        (None, "Cure.adapt: it returned None"),
        (Outcome(treatments=[], seconds=1), "one or more Treatments"),
        (Treatment(model={"adapter": Path("a")}), "Treatment.model must be a dict of settings"),
        (Outcome(treatments=[Treatment(), Treatment()], seconds=1), "needs its list of `terms`"),
    ],
)
def test_a_remedy_on_a_users_task_is_checked_too(cli, outcome, words):
    items = [replace(OPEN, id=term, fields={"term": term, "meaning": f"the number {term}"}) for term in "ab"]
    study = ["recipe=rag", f"+{own('cure', Cure)}", "recipe.remedies=[cure]"]
    done = cli(*command(load=items, adapt=outcome), *study, status=1)
    assert words in done.stderr
    assert done.metrics["placebo/accuracy"] == 1
