import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.answers import exact_match, word_overlap
from harness.judges.algebra import same_value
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
    "8": [r"\begin{align*} x &= 5 + 3 \\ &= 8 \\ \end{align*}", r"\boxed{\displaystyle 8}", "A: 8", "8m", "x = 8 m/s"],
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
        ("Paris", "Not Paris, but Lyon."),
    ]
    assert verdicts(judged(right + wrong, "judge=includes")) == [True] * len(right) + [False] * len(wrong)


@pytest.mark.parametrize("judge", ["exact", "f1", "strict", "includes", "number"])
def test_a_pattern_picks_the_answer_out(judged, judge):
    pairs = [("12", "Draft [[9]]. Final [[12]], of 30."), ("12", "Not 12 but [[9]]"), ("12", "12")]
    outcome = judged(pairs, f"judge={judge}", r"judge.extract=\[\[(\d{1,3})\]\]")
    assert (verdicts(outcome), outcome.rows[2]["status"]) == ([True, False, False], "unparsed")


def test_a_broken_pattern_is_refused(judged):
    assert "no regular expression" in judged([("1", "1")], "judge.extract=(", status=2).stderr


DIFFERENT = [
    ("1.5", "15"), ("-5", "5"), ("C++", "C"), ("C#", "C"), ("A", ""), ("A", "the"), ("15", "1,5"), ("34", "3-4"),
    ("O-", "O+"), ("1/2", "12"), ("10:30", "1030"), (".NET", "NET"), ("<3", ">3"), ("5%", "$5"), ("5!", "5"),
    ("x-y", "xy"), ("!=", "=="), ("__init__", "init"), ("(1,2)", "[1,2]"), ("5'", '5"'), ("--force", "force"),
    (".5", "5"), ("?", "!"), ("*args", "args"), ("1，5", "15"),
]  # fmt: skip
ALIKE = [
    ("The Nile", "nile."), ("St. John's", "st johns"), ("1,200", "1200"), ("12.0", "12"), ("U.S.", "US"), ("A", "a"),
    ("Jean-Luc", "JeanLuc"), ("1914-18", "1914–18"), ("Paris, France", "**Paris** (France)"), ("C++", "`c++`."),
    ("an owl", "Owl!"), ("20%", "20 %"), ("-5", "−5"), ("北京", "北京。"), ("so 2 + 2\n#### 4", "4"), ("?", "?"),
    (r"Gather them: $\boxed{a - b}$.", r"So it is \boxed{a - b}"), (r"$\boxed{\text{north}}$", "North"),
]  # fmt: skip


@pytest.mark.parametrize("judge", ["exact", "f1"])
def test_on_your_own_questions_signs_count_in_the_judge_and_in_em_and_f1(judged, judge):
    outcome = judged(DIFFERENT + ALIKE, f"judge={judge}")
    values = [tuple(row["values"].values()) for row in outcome.rows]
    expected = dict.fromkeys(DIFFERENT, (0, 0, 0)) | dict.fromkeys(ALIKE, (1, 1, 1))
    assert dict(zip(DIFFERENT + ALIKE, values, strict=True)) == expected


def test_a_letter_that_is_part_of_a_name_is_no_article(judged):
    assert verdicts(judged([("vitamin A", "vitamin"), ("A, B", "B")])) == [False, False]


@given(digits=st.lists(st.integers(1, 99).map(str), min_size=2, max_size=2), signs=st.permutations(["", *".,-/:^+*"]))
def test_a_sign_among_digits_is_never_overlooked(digits, signs):
    assert not exact_match(signs[0].join(digits), [signs[1].join(digits)])


@pytest.mark.parametrize("setting", ["judge=squad", "task.squad_rule=true"])
def test_the_published_rule_can_be_asked_for(judged, setting):
    metrics = judged([("1.5", "15"), ("C++", "C")], setting).metrics
    assert (metrics["accuracy"], metrics["em"], metrics["f1"]) == (1, 1, 1)


def test_the_cascade_settles_no_answer_that_differs_in_a_sign(judged):
    outcome = judged(DIFFERENT + ALIKE, "judge=cascade", *Script(lambda request: "no").arguments("grader"))
    assert verdicts(outcome) == [False] * len(DIFFERENT) + [True] * len(ALIKE)


def test_word_overlap_gives_nothing_for_a_lost_sign_or_a_denial():
    assert not [pair for pair in [*DIFFERENT, ("Paris", "Not Paris, but Lyon")] if word_overlap(pair[1], pair[:1])]
    assert word_overlap("It was Jean-Luc Dupré, in 1914.", ["Jean Luc Dupre"]) == 1


def test_answers_that_differ_in_a_sign_do_not_vote_together(cli, tmp_path):
    (tmp_path / "q.csv").write_text("question,answer\nHow many?,15\n")
    script = Script(lambda request: ["15", "15", "1,5", "1-5", "7", "7", "7"][request.draw])
    metrics = cli(
        "task=qa", f"data={tmp_path / 'q.csv'}", "epochs=7", *script.arguments(), "+model.temperature=0.7"
    ).metrics
    assert (metrics["accuracy"], metrics["majority"]) == (pytest.approx(2 / 7), 0)


def test_units_must_agree_where_both_sides_name_one(judged):
    right = [
        ("5 kg", "5"), ("5", "5 kg"), ("5 kg", "It weighs 5 Kilograms."), ("5 kg", "5KG"), ("$18", "18 dollars a day"),
        ("5 kg", "$5$"), ("5 lb", "5 pounds"), ("£5", "5 pounds"), ("20°C", "20 degrees"), ("5 mL", "5 ml"),
        ("5 m²", "5 square metres"), ("5 kg", "5 kg per day"), ("5 cm", "5 in total"), ("5 µg", "5 mcg"),
        ("60 mph", "60 miles per hour"), ("20°C", "20 degrees Celsius"), ("5 kg", "5 sacks"), ("2 h", "2 hrs"),
        ("$18", "18 dollars/day"), ("3 min", "3 minutes"), ("3 s", "3 seconds"), ("3 m", "3 Meters"),
    ]  # fmt: skip
    wrong = [
        ("5 g", "5 kg"), ("5 mg", "The answer is 5 grams."), ("$5", "€5"), ("5 €", "$5"), ("$5", "5 cents"),
        ("20°C", "20 °F"), ("5 m", "5 m/s"), ("5 m", "5 m²"), ("5 km/h", "5 km per second"), ("5 mW", "5 MW"),
        ("5 g", r"\boxed{5 \text{ kg}}"), ("5 g", r"\boxed{5} kg"), ("3 hours", "**3 minutes**"), ("5 cm", "5 in."),
        ("$1.5 million", "1.5 million euros"), ("20°C", r"\boxed{20^\circ F}"), ("5 g", "**5** kg"), ("5 MB", "5 GB"),
        ("5%", "5 kg"), ("5 g", "5 kilos"),
    ]  # fmt: skip
    outcome = judged(right + wrong, "judge=number")
    assert dict(zip(right + wrong, verdicts(outcome), strict=True)) == dict.fromkeys(right, True) | dict.fromkeys(
        wrong, False
    )
    assert outcome.rows[len(right)]["answer"] == "5 kg"


def test_mathematics_is_compared_by_value(judged):
    right = [
        ("2k+2", r"\boxed{2(k+1)}"), (r"2\sqrt{3}", r"The answer is $\sqrt{12}$."), (r"2\sqrt{3}", "2√3"),
        (r"\left( 3, \frac{\pi}{2} \right)", r"\boxed{(3,\pi/2)}"), ("y = 2x + 3", r"So $\boxed{y=3+2x}$."),
        ("1024", r"\boxed{2^{10}}"), ("p - q", "Answer: -q + p"), (r"\text{east}", r"\boxed{\text{East}}"),
        (r"You get $\boxed{a - b}$.", r"So it is \boxed{a - b}"), ("1,-2", r"\boxed{-2, 1}"), ("6+9i", "9i + 6"),
        (r"5\sqrt2", r"\boxed{\sqrt{50} \text{ cm}}"), (r"\frac{1}{2}", r"\boxed{0.5}"), ("x=5", "5"),
    ]  # fmt: skip
    wrong = [
        ("(2,4)", "(4,2)"), ("[0,1)", r"\boxed{[0,1]}"), ("2x+3h", "2x+3"), ("10:30", "1:3"), ("52_8", "52"),
        ("y = 2x + 3", "3"), ("3", "y = 2x + 3"), (r"(-\infty, 0]", "0"), ("x^5 - x + 1", "1"), ("3-5", "-2"),
        (r"1 \pm \sqrt{19}", "1"), ("6 - 5i", "6"), ("2k", "2"), (r"\text{north}", "thorn"), (r"x \le 4", "4"),
        (r"\cos 2x", "2"), (r"\frac{3}{x}", "3"), ("2(k+1)", "2"), (r"\sqrt2 \text{ cm}", r"\sqrt{2} \text{ kg}"),
    ]  # fmt: skip
    found = dict(zip(right + wrong, verdicts(judged(right + wrong, "judge=number")), strict=True))
    assert found == dict.fromkeys(right, True) | dict.fromkeys(wrong, False)


def test_an_expression_that_takes_for_ever_is_unparsed(judged, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("harness.judges.algebra.MAX_SECONDS", 0.5)
        outcome = judged([("2x", r"\boxed{9^{9^{9^{9}}}}"), ("1", "1"), ("2", "2")], "judge=number")
    assert outcome.rows[0]["status"] == "unparsed"
    assert same_value("2x", "x+x")


def test_a_part_of_a_pair_a_list_or_an_expression_is_not_its_value(judged):
    right = [("12 and 30", "12 and 30."), (r"So $\boxed{2x+5}$.", r"\boxed{2x + 5}"), (r"\boxed{(4,-1)}", "(4, -1)")]
    wrong = [
        ("12 and 30", "30"), (r"At $\boxed{(4,-1)}$.", r"\boxed{(4,-9)}"), (r"\boxed{2x+5}", r"\boxed{2x-1}"),
        ("5", r"\boxed{5, 8}"), ("2.7", r"\boxed{(2,7)}"), ("2", r"\boxed{2x}"), ("3", r"\boxed{x=2, y=3}"),
        ("2 hours 30 minutes", "30 minutes"), ("5", "The answer is 5 and 8."), ("1", r"\boxed{n-1}"),
    ]  # fmt: skip
    assert verdicts(judged(right + wrong, "judge=number")) == [True] * len(right) + [False] * len(wrong)


def test_a_recorded_reply_abstains_as_a_live_one_does(judged, cli, tmp_path):
    pairs = [("Oslo", "I don't know"), ("Oslo", "I don’t know."), ("Oslo", "Bergen")]
    metrics = judged(pairs, "prompt.abstain=true", "penalty=confidence").metrics
    assert (metrics["abstained"], metrics["score"], judged(pairs).metrics["abstained"]) == (2, -1, 0)
    (tmp_path / "c.csv").write_text("question,A,B,answer,prediction\nWhich?,x,y,A,I don't know\n")
    assert (
        cli("task=choice", f"data={tmp_path / 'c.csv'}", "model=recorded", "prompt.abstain=true").metrics["abstained"]
        == 1
    )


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
