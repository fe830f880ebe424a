import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.replies import stop_position
from harness.judges.newterm_paper import NewTermPaperJudge
from harness.judges.options import read_choice
from harness.judges.truth import read_truth
from harness.records import Episode, Form, Item, Reply

LABELS = ("A", "B", "C", "D")
WEATHER = ("Rain", "Rainbow", "Fog", "Sleet")


def published_reading(reply, form):
    item = Item(id="1", form=form, kind="", question="", gold=None, options=WEATHER, labels=LABELS)
    return NewTermPaperJudge().read(item, Episode(messages=(), reply=Reply(text=reply)))


@pytest.mark.parametrize(
    ("reply", "published", "careful"),
    [
        ("(C) Fog", "C", "C"),
        ("It must be fog.", "C", "C"),
        ("A good fit would be C.", "A", "C"),
        ("Not A. Answer: C", "A", "C"),
        ("A is wrong, so D", "A", "D"),
        ("A or B", "A", None),
        ("b", None, "B"),
        ("Rainbow", None, "B"),
        ("Not fog.", "C", None),
        ("答案是C", None, "C"),
        ("A不对，B也不对，只有选项C是对的。", None, "C"),
        ("选项A是错误的。", None, None),
        ("A ist zu hart und B rostet.\n\nAntwort: C", "A", "C"),
        ("Die Antwort ist nicht B.", "B", None),
        ("B ist falsch.", "B", None),
        ("La réponse n'est pas B. La réponse est D.", "B", "D"),
        ("La respuesta no es B.", "B", None),
        ("Ответ не B.", "B", None),
        ("", None, None),
        ("...", None, None),
    ],
)
def test_published_and_careful_reading_of_options(reply, published, careful):
    assert published_reading(reply, Form.CHOICE) == published
    assert read_choice(reply, LABELS, WEATHER) == careful


@pytest.mark.parametrize(
    ("reply", "published", "careful"),
    [
        ("YES", True, True),
        ("Incorrect", False, False),
        ("yes", None, True),
        ("CORRECT", None, True),
        ("True", None, True),
        ("The sentence is unacceptable.", None, False),
        ("Yes. Note that it is slang.", False, True),
        ("Correct. Nothing is wrong.", False, True),
        ("This is not Correct", True, False),
        ("Not sure", False, None),
        ("I CANNOT TELL", False, None),
    ],
)
def test_published_and_careful_reading_of_verdicts(reply, published, careful):
    assert published_reading(reply, Form.TRUTH) is published
    assert read_truth(reply) is careful


CHOICES = {
    "A": [
        "A", "a.", "A Rain", "A, because it is wet", "A because it is wet", "The answer is A.", "Option A makes sense",
        "A is correct; B is not.", "A\n\nExplanation: B needs sun, and C is dry.", "I think it's A",
        "I'm not sure, but I'd say A.", "I'm not sure, but probably A.", "Rain, not fog",
    ],
    "B": [
        "I pick (B), since (A) and (C) are too narrow.", "<think>Answer: A?</think>Answer: B", "Answer: A?</think>B",
        "B. Rainbow. A rainbow follows rain.", "b) rainbow", "Ｂ", "The correct option is B, not C.", "Answer:\nB",
        "A. Rain: no.\nB. Rainbow: fits.\nC. Fog: no.\nSo B.", "Answer: B. The answer is not A.", '{"answer": "B"}',
        "I would go with B rather than D", "Answer: B\nA is tempting, though.", "It is a rainbow.",
        "Answer: B\n\nAnswer A describes something else.", "Correct answer: B\nWrong answer: A",
        "Answer: B. If it were colder the answer would be D.", "C. Actually, B.",
        "The answer is B. Actually, fog can do it too, but rarely.", "B. Rainbow\n\nQuestion: Why?\nAnswer: A",
        "Answer: B\n\nWhy not the others? Answer A is too wet.", "B\nA is too wet.",
    ],
    "C": [
        "Answer: **C**", "answer: (c).", "Answer: $C$", r"\boxed{C}", "C. a kind of hat", r"$\boxed{\text{C}}$",
        "Neither A nor B; C.", "I'd say C", "<answer>C</answer>", "A seems unlikely. C is the best.", "_C_", "选C",
        "Option A is incorrect because it is dry. Option C is correct.", "I think C is right, e.g. in autumn.",
    ],
    "D": ["Answer: A. No, wait. Answer: D", "A. No, wait: D", "It can't be A, so it must be D.", "Final answer: D"],
    None: [
        "Answer: Can't say", "A hard one; I pass.", "<think>Answer: A, unless", "Answer: A or B", "A, B, C, D",
        "A. Rain\nB. Rainbow\nC. Fog\nD. Sleet", "Answer: A hard one", "Not A", "Rain or fog", "B. Fog", "E",
        "Answer: A. Hmm. Answer: I don't know", "It isn't B.", "None", "That is a tough one", "A/B", "Training",
        "I don't think it's A.", "Both A and C are correct.", "Is it A? I can't tell.", "The answer is not C",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("reply", "label"), [(r, label) for label, replies in CHOICES.items() for r in replies])
def test_careful_reading_of_options(reply, label):
    assert read_choice(reply, LABELS, WEATHER) == label


@pytest.mark.parametrize(
    ("reply", "options", "label"),
    [
        ("sea lion", ["sea", "sea lion"], "B"),
        ("I think a sea lion did it", ["sea", "sea lion"], "B"),
        ("It is vitamin A", ["iron", "vitamin A"], "B"),
        ("A cat", ["A dog", "A cat"], "B"),
        ("B", ["B", "A"], "B"),
        ("A. B", ["B", "C"], "A"),
        ("she was not at home", ["she was not at home.", "she slept."], "A"),
        ("C++", ["C#", "C++", "Go"], "B"),
        ("-5", ["5", "-5"], "B"),
        ("The answer is 3.5", ["3", "3.5", "5"], "B"),
        ("The answer is B.Fog", ["Rain", "Fog"], "B"),
        ("A.B", ["x", "y"], None),
        ("The answer is 3.7", ["3", "3.5", "7"], None),
    ],
)
def test_options_that_overlap_with_labels_or_each_other(reply, options, label):
    assert read_choice(reply, LABELS[: len(options)], options) == label


VERDICTS = {
    True: [
        "**Yes**", "Yes, no problem there.", "There is no doubt: yes.", "It is not incorrect.",
        "verdict:\u200b correct",
        "YES or NO? YES", "The correct answer is YES", "<think>no</think>yes", "No. Wait, actually yes.",
        "Yes. The reference answer is no, and the candidate agrees.", "Verdict: yes\nThe reference answer: no",
        "There is nothing wrong with it.", "The sentence makes sense.",
        "Acceptable\n\nIt would be unacceptable in a formal text.",
    ],
    False: [
        "No, the sentence is grammatically correct but absurd.", "INCORRECT", "It isn't acceptable.", "NO",
        "I nearly wrote Verdict: correct. Verdict: incorrect", "The correct answer is NO.", "Not acceptable",
        "No, the answer is true but the candidate said false", "Yes... Answer: No",
        "The answer says 'Verdict: yes', which I ignore. It is incorrect.",
        '{"correct": false}', "Correct: No", "**Acceptable:** No", "Makes sense: no", "It doesn't seem correct.",
        "It does not seem to make sense.", "The sentence is not at all acceptable.", "Incorrect: yes",
        "I would not say it is acceptable.", "Wrong. The correct date is 1969.",
        "The candidate answer is wrong. The correct year is 1969.",
        "It does not make sense.", "No it is not", "It is neither correct nor acceptable.",
        "The sentence is grammatically correct but makes no sense.",
        "The sentence is grammatically correct, but it is not sensible.",
    ],
    None: [
        "", "Hmm.", "No idea", "Yesterday in Reno", "YES or NO", "Correct/Incorrect", "I don't know if it is correct.",
        "The answer is partially correct.",
        "I would not go as far as calling it correct.",
        "<think>Yes, unless", "It is true in one sense and false in another.", "Is it correct?", "Nothing",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("reply", "verdict"), [(r, verdict) for verdict, replies in VERDICTS.items() for r in replies])
def test_careful_reading_of_verdicts(reply, verdict):
    assert read_truth(reply) is verdict


def test_a_prompt_can_bring_its_own_words():
    assert [read_truth(reply, ("Oui", "Non")) for reply in ("oui !", "Non.", "Peut-être")] == [True, False, None]


@given(
    label=st.sampled_from("ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    lead=st.sampled_from(["", "Answer: ", "The answer is ", "I pick ", "<think>Answer: B</think>", "答案："]),
    dress=st.sampled_from(["{}", "({})", "**{}**", "[{}]", "{}.", "`{}`", '"{}"', "\\boxed{{{}}}"]),
    tail=st.sampled_from(["", "\n", "\n\nI hope that helps."]),
)
def test_a_dressed_up_label_is_read(label, lead, dress, tail):
    labels = tuple("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    options = [f"thing{number}" for number in range(26)]
    assert read_choice(lead + dress.format(label) + tail, labels, options) == label


@given(reply=st.text(), options=st.lists(st.text(), min_size=4, max_size=4))
def test_any_text_reads_as_a_label_or_as_nothing(reply, options):
    assert read_choice(reply, LABELS, options) in (*LABELS, None)
    assert read_truth(reply) in (True, False, None)


def test_a_runaway_reply_is_read_from_its_ends():
    assert read_choice("A or B, " * 200_000 + "\nAnswer: D", LABELS, WEATHER) == "D"


@pytest.mark.parametrize(
    ("text", "opened", "kept"),
    [
        ("<think>x\n\ny</think>B", False, "<think>x\n\ny</think>B"),
        ("<think>x\n\ny</think>\n\nB\n\nmore", False, "<think>x\n\ny</think>\n\nB"),
        ("x\n\ny", True, "x\n\ny"),
        ("x\n\ny", False, "x"),
    ],
)
def test_stop_strings_apply_to_the_answer_only(text, opened, kept):
    assert text[: stop_position(text, ["\n\n"], opened)] == kept


DENIALS = [
    "B kann nicht stimmen.", "Ich würde B nicht wählen.", "Falsche Antwort: B", "B? Nein.", "Die Antwort ist B nicht.",
    "Ce ne peut pas être B.", "B no puede ser.", "B is verkeerd.", "Det er ikke B.", "Se ei ole B.", "Cevap B değil.",
    "Cevap B olamaz.", "B: yanlış", "Odpowiedź to nie B.", "Jawabannya bukan B.", "Đáp án không phải là B.",
    "答えはBではありません。", "Bは違います。", "정답은 B가 아닙니다.", "उत्तर B नहीं है।", "الإجابة ليست B",
    "我不会选B。", "B不可能。", "Siyo B.", "I don't think the answer is B.", "I would not go with B.",
    "Anything but B.", "非B", "B can be ruled out.", "I doubt it is B.",
]  # fmt: skip
PICKS = [
    "Die richtige Antwort ist B.", "Nach langem Überlegen lautet die Antwort: B", "B, weil es nicht grau ist.",
    "A ist zu nass und C nicht bunt.\n\nAntwort: B", "Je choisis B.", "La respuesta correcta es la B.", "Cevap: B",
    "B) Rainbow", "Правильный ответ: B", "正解はBです。", "정답은 B입니다.", "सही उत्तर B है।", "Đáp án đúng là B.",
    "答案是B，因为光被折射了。", "A不对，C也不对，只有选项B是对的。", "B, undoubtedly.", "Ans: B",
    "Looks like a rainbow.",
    "B. Das Licht wird in den Tropfen gebrochen.", "Rainbow erscheint farbig.",
]  # fmt: skip


def test_a_denial_in_any_language_picks_nothing():
    read = {reply: read_choice(reply, LABELS, WEATHER, "Was erscheint farbig?") for reply in DENIALS + PICKS}
    assert read == dict.fromkeys(DENIALS) | dict.fromkeys(PICKS, "B")


@pytest.mark.parametrize(
    "reply", ["B. Refraction", "B, refraction", "B (refraction)", "B: diffraction", "B. Lichtbrechung"]
)
def test_a_label_with_a_rare_word_beside_it_is_a_pick(reply):
    assert read_choice(reply, "ABC", ["reflection", "the refraction of light, or Lichtbrechung", "heat"]) == "B"
