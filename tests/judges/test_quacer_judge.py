"""The strict rules of task=quacer."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.judges.quacer import QuaCerJudge
from harness.records import Episode, Form, Item, Reply, Status

OPTIONS = ("Paris", "Rome", "2 Unlimited", "1984")
CHOICE = Item(id="", form=Form.CHOICE, kind="", question="", gold="1", options=OPTIONS, labels=tuple("1234"))
FREE = Item(id="", form=Form.OPEN, kind="", question="", gold=["The Hague", "'s-Gravenhage", "C++"])


def judged(item, text, may_abstain=False):
    return asyncio.run(QuaCerJudge().judge(item, Episode(messages=(), reply=Reply(text=text), may_abstain=may_abstain)))


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("1", "1"),
        (" (2). ", "2"),
        ("Option 4", "4"),
        ("2. Rome", "2"),
        ("2 Rome", "2"),
        ("3. 2 Unlimited", "3"),
        ("4. 1984, because 1 is a city", "4"),
        ("4 - 1984", "4"),
        ("**Correct answer:** [2] Rome", "2"),
        ("Hop 1 leads to Italy, so the answer is 2.", "2"),
        ("correct answer: 2 because it is the capital", "2"),
        ("Answer:\n\\boxed{2}", "2"),
        ("Answer: 2. Paris", "2"),
        ("Answer: 2\nAnswer: 1", "2"),
        ("<think>Answer: 1?</think>2", "2"),
        ("Answer: 12", None),
        ("Answer: 1.5", None),
        ("Answer: 1,000", None),
        ("Answer: 1st", None),
        ("Answer: 0", None),
        ("Answer: 1 or 2", None),
        ("Answer: (1), (2)", None),
        ("Answer: 1. Paris or 2. Rome", None),
        ("Answer: 2 Unlimited", None),
        ("Answer: not 1", None),
        ("1. Paris\n2. Rome\n3. 2 Unlimited", None),
        ("Answer:\n1. Paris\n2. Rome", None),
        ("1\n2\n3\n4", None),
        ("1. First find the country.\n2. Then its capital.", None),
        ("1. Rome 2. Paris 3. Paris", None),
        ("2 people live there", None),
        ("Paris", None),
        ("", None),
    ],
)
def test_one_whole_number_is_read(reply, number):
    verdict = judged(CHOICE, reply)
    assert (verdict.answer, verdict.correct) == (number, number == "1")
    assert verdict.status is (Status.OK if number else Status.UNPARSED)


@given(st.integers(0, 10**6), st.sampled_from(["{}", "Answer: {}", "answer: **{}**.", "The answer is ({})"]))
def test_a_number_is_right_only_if_all_of_it_is(number, pattern):
    assert judged(CHOICE, pattern.format(number)).correct == (number == 1)


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        ("hague", True),
        ("The answer is **s Gravenhage**.\nIt is the seat.", True),
        ("c++", True),
        ("C", False),
        ("Not The Hague", False),
        ("The Hague or Delft", False),
        ("...", False),
        ("", False),
    ],
)
def test_free_text_must_be_an_alias(reply, correct):
    assert judged(FREE, reply).correct is correct


def test_abstaining_counts_only_where_it_was_offered():
    assert judged(CHOICE, "I don't know", may_abstain=True).status is Status.ABSTAINED
    assert judged(CHOICE, "I don't know").status is Status.UNPARSED
