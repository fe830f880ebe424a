"""Questions as public data sets and other tools lay them out."""

import csv
import json

import openpyxl
import pytest

from tests.scripted import Script

NUMBERED = [{"label": "1", "text": "x"}, {"label": "2", "text": "y"}]
ROWS = [
    ["Which wood is black?", "ebony", "ash", "answer", "A"],
    ["Which, if any, floats?", "iron", "cork", "lead", "B"],
    ["Which is a spice?", "kelp", "salt", "mace", "C"],
]


@pytest.fixture
def asked(cli, tmp_path):
    def ask(name, content, *arguments, status=0):
        path = tmp_path / name
        if name.endswith(".xlsx"):
            content.save(path)
        elif name.endswith(".csv"):
            with path.open("w", encoding="utf-8-sig", newline="") as file:
                csv.writer(file, delimiter=";").writerows(content)
        else:
            path.write_text("\n".join(map(json.dumps, content)))
        return cli(f"data={path}", *arguments, *Script(lambda request: "A").arguments(), status=status)

    return ask


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


def right_options(outcome):
    return [row["options"][row["labels"].index(row["gold"])] for row in outcome.rows]


def notes(outcome):
    return " ".join(outcome.record["notes"])


def test_a_table_with_no_header(asked):
    for outcome in (asked("q.csv", ROWS, "task=choice"), asked("q.xlsx", workbook(ROWS), "task=choice")):
        assert right_options(outcome) == ["ebony", "cork", "mace"]
        assert "task.columns.choices=[2,3,4]" in notes(outcome) and "task.header=true" in notes(outcome)
    numbered = [[*row[:-1], number] for number, row in enumerate(ROWS, 1)]
    assert right_options(asked("n.csv", numbered, "task=choice")) == ["ebony", "cork", "mace"]
    assert [row["gold"] for row in asked("o.csv", [row[:2] for row in ROWS], "task=qa").rows][:1] == [["ebony"]]


def test_a_first_row_that_may_be_a_header_is_not_guessed_at(asked):
    rows = [["Frage", "Antwort"], ["Wer?", "Ich"]]
    assert "task.header=false" in asked("q.csv", rows, "task=qa", status=2).stderr
    key_first = [[row[-1], *row[:-1]] for row in ROWS]
    outcome = asked("k.csv", key_first, "task=choice", "task.header=false", "task.columns.answer=1")
    assert right_options(outcome) == ["ebony", "cork", "mace"]


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ({"question": {"stem": "q", "choices": NUMBERED}, "answerKey": "2"}, []),
        ({"doc": {"question": "q", "options": ["x", "y"], "answer": "B"}}, []),
        ({"question": "q", "options": "a ) x , b ) y", "correct": "b"}, []),
        ({"question": "q", "options": "A. x\nB. y", "correct": "B"}, []),
        ({"question": "q", "options": ["(A)x", "(B)y"], "correct": "B"}, []),
        ({"question": "q", "options": ["A)A)x", "B)B)y"], "correct": "B"}, []),
        (
            {"turns": [{"said": "q"}], "picks": [{"says": "x"}, {"says": "y"}], "meta": {"key": "y"}},
            ["task.columns.question=turns.0.said", "task.columns.choices=picks.says", "task.columns.answer=meta.key"],
        ),
    ],
)  # fmt: skip
def test_nested_fields_and_lettered_options(asked, row, settings):
    outcome = asked("q.jsonl", [row], "task=choice", *settings)
    assert [(row["question"], row["options"], row["gold"]) for row in outcome.rows] == [("q", ["x", "y"], "B")]
    assert settings or "task." in notes(outcome)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "q", "old": {"answer": "x"}, "new": {"answer": "y"}}, "old.answer or new.answer"),
        ({"question": {"de": "q", "en": "r"}, "answer": "x"}, "task.columns.question=question.NAME"),
        ({"input": [{"role": "user", "content": [{"type": "image"}]}], "ideal": "x"}, "not text"),
        ({"input": [{"role": "tool", "content": "q"}], "ideal": "x"}, "the role 'tool'"),
        ({"input": [{"role": "assistant", "content": "q"}], "ideal": "x"}, "must end with a message of the user"),
    ],
)
def test_what_cannot_be_read_is_named(asked, row, cause):
    assert cause in asked("q.jsonl", [row], "task=qa", status=2).stderr


def test_questions_inside_their_passages(asked):
    def passage(text, *answers):
        return {"context": text, "qas": [{"question": f"{a}?", "answers": [{"text": a}] * bool(a)} for a in answers]}

    articles = [{"title": "t", "paragraphs": [passage("one", "a", "b"), passage("none"), passage("two", "c", "")]}]
    outcome = asked("q.json", [{"version": "2", "data": articles}], "task=qa")
    assert [(row["messages"][-1]["content"][:3], row["gold"]) for row in outcome.rows] == [
        ("one", ["a"]),
        ("one", ["b"]),
        ("two", ["c"]),
    ]
    assert (len({row["cluster"] for row in outcome.rows}), outcome.metrics["skipped_rows"]) == (2, 1)


def test_a_chat_is_sent_as_it_is(asked):
    def chat(said):
        turns = [("system", "Be {{ terse }}."), ("user", said), ("assistant", "So."), ("user", " Who am I?\n")]
        return [{"role": role, "content": content} for role, content in turns]

    chats = [chat("I bake."), chat("I weld."), chat("")[3:]]
    for outcome in (
        asked("q.jsonl", [{"input": own, "ideal": "x"} for own in chats], "task=qa"),
        asked("q.csv", [["messages", "answer"], *([json.dumps(own), "x"] for own in chats)], "task=qa"),
    ):
        assert [row["messages"] for row in outcome.rows] == chats
        assert len({row["cluster"] for row in outcome.rows}) == 3
    row = {"input": chats[0], "choices": ["x", "y"], "target": "A", "term": "t", "meaning": "m"}
    system, *turns, question = asked("c.jsonl", [row], "task=choice", "prompt=GOLD").rows[0]["messages"]
    assert (system["content"], turns) == ('Here "t" means: m Be {{ terse }}.', chats[0][1:3])
    assert "B. y" in question["content"]


def test_initials_are_not_taken_for_letters(asked):
    rows = [["question", "A", "B", "answer"], ["q", "A. niger", "B. subtilis", "A"]]
    assert "task.strip_letters=false" in notes(asked("q.csv", rows, "task=choice"))
    assert right_options(asked("q.csv", rows, "task=choice", "task.strip_letters=false")) == ["A. niger"]
    rows += [["r", "A.D. 30", "B.C. 30", "A"], ["s", "x", "y", "A"]]
    assert right_options(asked("q.csv", rows, "task=choice")) == ["A. niger", "A.D. 30", "x"]


@pytest.mark.parametrize(
    ("options", "fixed"),
    [
        (["w", "x", "y", "All of the above"], {3}),
        (["w", "x", "y", "z", "A and C only", "none of these"], {0, 2, 4, 5}),
        (["w", "x", "y", "z", "(a) and (b)"], {0, 1, 4}),
        (["w", "x", "All of the above", "y"], {0, 1, 2, 3}),
        (["vitamin A", "all cats", "above the knee", "B"], set()),
    ],
)
def test_options_that_refer_to_places_keep_their_sense(asked, options, fixed):
    rows = [{"question": f"q{n}", "choices": options, "answer": options[1]} for n in range(30)]
    for setting in ("task.shuffle=true", "task.rotations=true"):
        outcome = asked("q.jsonl", rows, "task=choice", "task.gold=text", setting)
        kept = {n for n, option in enumerate(options) if all(row["options"][n] == option for row in outcome.rows)}
        assert (kept, set(right_options(outcome))) == (fixed, {options[1]})


def test_consistency_allows_for_options_that_stay(cli, tmp_path):
    row = {"question": "q", "choices": ["wren", "rook", "tern", "None of the above"], "answer": "A"}
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    arguments = ["task=choice", f"data={tmp_path / 'q.jsonl'}", "task.rotations=true"]
    for reply, consistency in (("rook", 1), ("D", 1), ("B", 0)):
        metrics = cli(*arguments, *Script(lambda request, reply=reply: reply).arguments()).metrics
        assert (metrics["n"], metrics["consistency"]) == (3, consistency)


def test_merged_cells_and_escapes(asked):
    rows = [["Our quiz"], ["passage", "question", "answer"], ["One_x000D_\ntwo", "a", "x_x000D_"], [None, "b", "y"]]
    rows += [[None, "c", "z"]]
    outcome = asked("q.xlsx", workbook(rows, "A1:C1", "A3:A4"), "task=qa")
    assert [row["messages"][-1]["content"].startswith("One\ntwo") for row in outcome.rows] == [True, True, False]
    assert outcome.rows[0]["gold"] == ["x"]
    assert "merged" in notes(outcome) and "_x000D_" in notes(outcome)
