import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.judges.numbers import final_number
from tests.scripted import Script


@pytest.fixture
def judged(cli, tmp_path):
    def run(pairs, *arguments, status=0):
        rows = [{"question": f"q{n}", "answer": [gold], "prediction": reply} for n, (gold, reply) in enumerate(pairs)]
        (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return cli("task=qa", f"data={tmp_path / 'q.jsonl'}", "model=recorded", *arguments, status=status)

    return run


def verdicts(outcome):
    return [row["correct"] for row in outcome.rows]


NUMBERS = {
    "1250": [
        "1,250", "$1,250.00", "1.250,00 €", "1 250", "1'250", r"\boxed{1{,}250}", "1.25e3", r"1.25 \times 10^{3}",
        "1.25 × 10³ m²", "5 * 250 = <<5*250=1250>>1250\n#### 1,250", "We get **1250** nails from 5 boxes.",
        "The answer is 1250, not 125.", "The answer is 5 × 250 = 1250.", "It is 1250 (5 boxes of 250).", "１２５０",
        "Answer: 1250 nails in 5 boxes", "The answer is 12. No: the answer is 1250.", "It rose from 9 to 1250.",
        "**Final answer:**\n\\[ \\boxed{\\$1250} \\]\nThat took 3 steps.", "1.25 thousand", "答案是1250个",
        "#### 1. Count\nThere are 5 boxes.\n#### 2. Multiply\nThat gives 1250.", "1250 m/s^2", "1250 cases of COVID-19",
    ],
    "-7": ["-7", "−7", "-$7", "$-7", "It fell to -7°C.", r"\boxed{x = -7}", "3 - 10 = -7"],
    "7": ["+7", "7.", "007", "seven", "The answer is seven.", "10-3=7", "7.0", r"\boxed{7^\circ}", "7th"],
    "0.75": ["3/4", r"\frac{3}{4}", r"\boxed{\dfrac34}", "¾", ".75", "0,75", "0,750"],
    "-2.5": ["-2 1/2", "-2½", r"\boxed{-\frac{5}{2}}", r"-2\frac{1}{2}"],
    "12.5%": ["12.5%", r"12.5\%", "12,5 percent"],
    "150000": ["1,50,000"],
    "None": [
        "", "I cannot tell.", "The answer is 3 or 4.", "10-12", r"\boxed{2\sqrt{3}}", r"\boxed{2^{10}}", "3π", "10:30",
        "1/0", "1e999999", "9" * 500, "H2O", r"\boxed{\frac{x}{2}}", "The answer is 3 + 4", r"\boxed{\text{none}} of 3",
        "1.2.3", "one of them",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("text", "number"), [(text, number) for number, texts in NUMBERS.items() for text in texts])
def test_the_final_number(text, number):
    assert str(final_number(text)) == number


@given(
    cents=st.integers(-(10**12), 10**12),
    marks=st.sampled_from(["", ",.", ".,", "'.", "\u202f,"]),
    dress=st.sampled_from(["{}", "${}", "{} kg", "**{}**", r"\boxed{{{}}}"]),
    frame=st.sampled_from(
        ["{}", "2 + 3 = 5, so we get {}.", "The answer is {}. It took 3 steps.", "6 * 7\nAnswer: {}"]
    ),
)
def test_a_number_keeps_its_value_however_it_is_written(cents, marks, dress, frame):
    written = f"{'-' * (cents < 0)}{abs(cents) // 100:,}.{abs(cents) % 100:02}"
    written = written.translate(str.maketrans(",.", marks)) if marks else written.replace(",", "")
    assert final_number(frame.format(dress.format(written))).value == Fraction(cents, 100)


@given(st.text(alphabet="0123456789.,-/%^ {}\\e×=*()#٣²½boxedfrac\n") | st.text())
def test_what_is_read_reads_back_the_same(text):
    if number := final_number(text):
        assert final_number(str(number)).equals(number, relative=1e-13)


def test_numbers_are_compared_by_value(judged):
    right = [("9 * 2 = 18\n#### 18", "She earns $18.00."), ("1980.0", "1980"), ("0.2", "20%"), ("20", "20%")]
    wrong = [("1.5", "15"), ("5", "-5"), ("20%", "0.2%"), ("1000000", "1000001"), ("1/3", "0.333"), ("4", "no idea")]
    wrong += [("4", "I give up.\n\nQuestion: What is two and two?\nAnswer: 4")]
    outcome = judged(right + wrong, "judge=number")
    assert verdicts(outcome) == [True] * len(right) + [False] * len(wrong)
    assert outcome.metrics["unparsed"] == 2
    assert verdicts(judged([("1/3", "0.333"), ("1/3", "0.32")], "judge=number", "judge.tolerance=0.01")) == [
        True,
        False,
    ]
    assert verdicts(judged([("0", "0.004")], "judge=number", "judge.absolute_tolerance=0.005")) == [True]
    assert verdicts(judged([("2500", "2.500")], "judge=number", "judge.decimal_mark=,")) == [True]
    assert "no number in the gold of 1 questions" in judged([("Oslo", "1")], "judge=number", status=2).stderr


def test_strict_keeps_signs_and_short_words(judged):
    right = [("The", "the."), ("F#", "**f#**"), ("7.0", "7"), ("Café", '"cafe\u0301"'), ("-3", "−3"), ("*", "*")]
    wrong = [("An", ""), ("a", "an"), ("F#", "F"), ("-3", "3"), ("3.10", "3.1"), ("O+", "O-"), ("2.5", "25")]
    assert verdicts(judged(right + wrong, "judge=strict")) == [True] * len(right) + [False] * len(wrong)


def test_includes_goes_by_whole_words(judged):
    right = [
        ("Oslo", "It is OSLO, in Norway."),
        ("C++", "in C++."),
        ("北京", "是北京市"),
        ("8", "It is 8.0 kg."),
        ("US", "us"),
    ]
    wrong = [
        ("ten", "often"),
        ("C", "in C++"),
        ("8", "-8"),
        ("8", "1.8"),
        ("8", "8,000"),
        ("US", "for us"),
        ("A", "a cat"),
    ]
    assert verdicts(judged(right + wrong, "judge=includes")) == [True] * len(right) + [False] * len(wrong)


@pytest.mark.parametrize("judge", ["exact", "f1", "strict", "includes", "number"])
def test_a_pattern_picks_the_answer_out(judged, judge):
    pairs = [("12", "Draft [[9]]. Final [[12]], of 30."), ("12", "Not 12 but [[9]]"), ("12", "12")]
    outcome = judged(pairs, f"judge={judge}", r"judge.extract=\[\[(\d{1,3})\]\]")
    assert (verdicts(outcome), outcome.rows[2]["status"]) == ([True, False, False], "unparsed")


def test_a_broken_pattern_is_refused(judged):
    assert "no regular expression" in judged([("1", "1")], "judge.extract=(", status=2).stderr


@pytest.mark.parametrize(
    ("gold", "advice"),
    [("The", "judge=strict"), ("B+", "judge=strict"), ("so\n#### 4", "judge=number"), ("12.0", "judge=number")],
)
def test_exact_warns_of_golds_that_it_garbles(judged, gold, advice):
    (note,) = judged([(gold, "x")]).record["notes"]
    assert note.startswith("Warning") and advice in note
    assert not judged([(gold, "x")], "judge=strict").record["notes"]


def test_exact_is_silent_on_ordinary_golds(judged):
    assert not judged([("St. John's", "x"), ("1,200", "x"), ("Jean-Luc", "x"), ("1914-18", "x")]).record["notes"]


def test_the_cascade_leaves_a_doubtful_match_to_the_grader(judged):
    pairs = [("C++", "C#"), ("A", "the"), ("A", "a"), ("The Nile", "nile")]
    outcome = judged(pairs, "judge=cascade", *Script(lambda request: "no").arguments("grader"))
    assert verdicts(outcome) == [False, False, True, True]


def test_the_cascade_minds_where_a_sign_stands(judged):
    pairs = [("1.25", "12.5"), ("1/23", "12/3"), ("(-1, 2)", "(1, -2)"), ("1,200.5 km", "1200.5 KM.")]
    outcome = judged(pairs, "judge=cascade", *Script(lambda request: "no").arguments("grader"))
    assert verdicts(outcome) == [False, False, False, True]


@pytest.mark.parametrize(("yes", "no"), [("1.0", "0.0"), ("Y", "n"), ("1,00", "0,00"), ("TRUE", "FALSE")])
def test_labels_as_tables_save_them(judged, tmp_path, yes, no):
    (tmp_path / "l.csv").write_text(f"Question;Model answer;Acceptable?\nq0;x;{yes}\nq0;z;\nq1;y;{no}\n")
    assert verdicts(judged([("a1", "x"), ("y", "y")], "judge=labels", f"judge.path={tmp_path / 'l.csv'}")) == [
        True,
        False,
    ]
