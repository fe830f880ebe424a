"""Replies that think, work the problem out, or run on. Only what they give as their answer counts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.replies import final_answer, stop_position
from harness.judges.options import read_choice
from harness.judges.truth import read_truth

LABELS = tuple("ABCDEFGHIJ")
VOLTS = tuple(f"{number} V" for number in range(11, 111, 11))
QUESTION = "What voltage lies across the lamp?"

THOUGHTS = [
    ("<think>", "</think>", ""),
    ("<thinking>", "</thinking>", ""),
    ("<thought>", "</thought>", ""),
    ("<reasoning>", "</reasoning>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("[THINK]", "[/THINK]", ""),
    ("◁think▷", "◁/think▷", ""),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("analysis", "assistantfinal", ""),
    ("<|channel>thought\n", "<channel|>", ""),
]
WORKING = [
    "The wire is kept at 20°C.",
    "A current of 2 A flows.",
    "We need $F_{net}$ first.",
    r"Here \( E = 4 \) and \( C = Q/U \).",
    "The charge passes from point B to point D.",
    "So C is the capacitance, 3 F in all.",
    "The first resistor takes 22 V and the second takes 7 V.",
    "Option G is too high.",
    "The field (E) is uniform, at 5 J/C.",
    "I will add the parts.",
]


def read(reply):
    return read_choice(reply, LABELS, VOLTS, QUESTION)


@pytest.mark.parametrize(("opening", "closing", "end"), THOUGHTS)
def test_thoughts_are_no_answer_however_they_are_marked(opening, closing, end):
    thought = f"{opening}The answer is A.\n\nOr not"
    assert final_answer(f"{thought}{closing}\nOslo{end}") == "Oslo"
    assert final_answer(f"The prompt opened this.{closing}Oslo{end}") == "Oslo"
    assert final_answer(thought) == ""
    assert stop_position(thought, ["\n\n"]) is None
    assert stop_position(whole := f"{thought}{closing}B\n\nmore", ["\n\n"]) == len(whole) - len("\n\nmore")


@pytest.mark.parametrize("reply", ["analysis of variance", "[1] and <b>", "Here is my thought process: it is B"])
def test_a_reply_without_thoughts_stays_whole(reply):
    assert final_answer(reply) == reply


def test_an_answer_before_its_reasoning_counts():
    assert read("<answer>B</answer>\n<reasoning>The answer is not C.</reasoning>") == "B"


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("At 25 °C the lamp takes about 40 V.", None),
        ("It draws 3 A", None),
        ("With $F_{x}$ known, we get 7.5 V.", None),
        ("Vitamin C is the best at that.", None),
        ("I tried B at first. The sum is 30 V, which is not one of the choices.", None),
        ("It could be (D). None of the given options matches, though.", None),
        ("None of the options match exactly. The closest is (D).", "D"),
        ("The answer is (D). None of the other options fits.", "D"),
        ("The answer is (K).", None),
        ("The answer is (B). Let me check that. The answer is 25 V.", None),
        ("The answer is 22.0 volts, which matches option B.", "B"),
        ("The answer is 22 V.", "B"),
        ("There are 2 cells. The answer is 22.", "B"),
        ("The answer is 22 mV.", None),
        ("B\nNone of the options is exact.", "B"),
        ("Take one cell.\n\n**B. 22 V**\n\nThe other adds to it.\nThat is all.", "B"),
        ("It is 22 V, since each of the 2 cells gives 11.", "B"),
        ("One cell gives 11 V. There are three. Together they give 33 V.", "C"),
        ("One cell gives 11 V. There are three. Together they give 11 V × 3", None),
        ("Take one cell. Add the other. This corresponds to option (B).", "B"),
        ("Take one cell. Add the other.\n\n(B)", "B"),
        ("Take one cell. Add the other.\n\n**B. 22 V**", "B"),
        ("Take one cell. Add the other. So it must be B.", "B"),
        ("I cannot work it out.\n\nQuestion: What current flows?\nA. 1 A\nB. 2 A\nThe answer is (B).", None),
        ("The answer is (C). Question 2: What is the charge? The answer is (A).", "C"),
        ("The answer is (C).\n\nThe following are multiple choice questions.\nThe answer is (A).", "C"),
        ("Question: Which metal conducts best?\nThe answer is (A).", None),
        (f"Let me read it again.\n**Question:** {QUESTION}\nThe answer is (A).", "A"),
    ],
)
def test_working_is_not_taken_for_an_answer(reply, label):
    assert read(reply) == label


def test_a_verdict_on_an_invented_question_does_not_count():
    assert read_truth("Hard to say.\n\nQ: Is snow cold?\nYes", question=QUESTION) is None


@given(st.lists(st.sampled_from(WORKING), min_size=1, max_size=8), st.sampled_from([" ", "\n", "\n\n"]))
def test_working_alone_gives_no_answer(steps, gap):
    assert read(gap.join([*steps, "That makes 7.25 V."])) is None


@given(
    steps=st.lists(st.sampled_from(WORKING), max_size=8),
    label=st.sampled_from(LABELS),
    ending=st.sampled_from(["The answer is ({}).", "Answer: {}", r"$\boxed{{{}}}$", "So I choose option {}."]),
    marks=st.sampled_from([("", "", ""), *THOUGHTS[:10]]),
    running_on=st.sampled_from(["", "\n\nQuestion: Why is copper red?\nThe answer is (A)."]),
)
def test_the_stated_answer_is_read_whatever_surrounds_it(steps, label, ending, marks, running_on):
    thought = marks[0] and f"{marks[0]}The answer is (J).{marks[1]}"
    assert read(thought + "\n".join([*steps, ending.format(label)]) + running_on) == label


def test_a_run_counts_a_reply_without_an_answer_as_unparsed(cli, tmp_path):
    replies = ["It is kept at 4°C.", "[THINK]A?[/THINK]C", "[THINK]C, unless"]
    rows = [{"question": reply, "choices": VOLTS, "answer": "C", "prediction": reply} for reply in replies]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    metrics = cli("task=choice", f"data={tmp_path / 'q.jsonl'}", "model=recorded").metrics
    assert (metrics["unparsed"], metrics["accuracy"]) == (2, pytest.approx(1 / 3))


def test_a_local_model_keeps_the_special_tokens_that_mark_thoughts():
    from transformers import AutoTokenizer

    from harness.models.local.chat import decoder

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.add_special_tokens({"additional_special_tokens": ["[THINK]", "[/THINK]"]})
    assert decoder(tokenizer)(tokenizer.encode("[THINK]A?[/THINK]B<|im_end|>")) == "[THINK]A?[/THINK]B"
