"""recipe=corrected: a run's accuracy as people would have given it."""

import math
from collections.abc import Sequence
from statistics import fmean

from harness import paths
from harness.data.answers import normalised
from harness.data.judgments import Judgment, Judgments, question_key, read_judgments, write_for_labelling
from harness.data.published import located
from harness.data.replies import final_answer
from harness.errors import require
from harness.records import Row, Run, State, Status
from harness.report import Report, Table, warning
from harness.results import folder
from harness.results.figures import RATE, estimate_of, number, with_interval
from harness.results.metrics import estimate_metrics
from harness.results.present import present
from harness.serial import seeded
from harness.settings import check_type
from harness.stats.agreement import corrected_accuracy
from harness.tasks.items import group_by

FEWEST_LABELS = 20
# A random part is refused in about 1 case of 1,000 and warned of in 1 of 50.
REFUSE_BELOW, WARN_BELOW = 0.001, 0.02
# Labels that pass over more than this share of their questions were made for other answers.
MOST_PASSED_OVER = 0.1


def corrected(run: Run, sample: int, assume_random: bool) -> None:
    rows = _judged_rows(run)
    check_type(run.config["labels"], str | None, "labels")
    if run.config["labels"] is None:
        _export_sample(run, rows, sample)
        return
    human = read_judgments(located(run.config["labels"]))
    run.data_hashes |= human.files
    run.notes += human.notes
    by_question = human.by_question()
    labels = [_label(row, by_question.get(question_key(_asked(row)), [])) for row in rows]
    known = [label is not None for label in labels]
    require(
        sum(known) >= FEWEST_LABELS,
        f"{human.name} labels {sum(known)} of this run's answers, and at least {FEWEST_LABELS} are needed. "
        "Leave out labels= to get a random part to label.",
    )
    _check_randomness(run, rows, known, human, assume_random)
    # Any stand-in for a missing verdict keeps the estimate valid; leaving those rows out would not.
    verdicts = [0.5 if row.correct is None else float(row.correct) for row in rows]
    values, clusters = [math.nan if label is None else label for label in labels], [row.cluster for row in rows]
    result = corrected_accuracy(values, verdicts, clusters)
    run.metrics |= {"n": len(rows), "labelled": sum(known), "weight": result.weight, "labels_worth": result.worth}
    run.metrics |= estimate_metrics("accuracy", result.estimate)
    run.metrics |= estimate_metrics("labels_only/accuracy", corrected_accuracy(values, verdicts, clusters, 0).estimate)
    lines = [
        ["corrected", str(len(rows)), with_interval(estimate_of(run.metrics, "accuracy"), RATE)],
        ["labels alone", str(sum(known)), with_interval(estimate_of(run.metrics, "labels_only/accuracy"), RATE)],
    ]
    if given := [row.correct for row in rows if row.correct is not None]:
        run.metrics["judge_only/accuracy"] = fmean(given)
        lines.append(["judge alone", str(len(given)), number(fmean(given), RATE)])
    note = f"The judge has weight {result.weight:.2f}, and makes {sum(known)} labels worth {result.worth:.0f}."
    table = Table("Accuracy, in % [95% interval]", ["", "n", "accuracy"], lines, note)
    finding = f"Labelling every answer would give an accuracy of about {number(result.estimate.value, RATE)}%."
    run.report += Report(finding=[finding], tables=[table])
    present(run, in_sweeps=True)


def _judged_rows(run: Run) -> list[Row]:
    check_type(run.config["runs"], list[str] | str, "runs")
    places = run.settings.runs
    require(len(places) == 1, "recipe=corrected takes one run: runs=[DIR].")
    judged = folder.load(paths.user_path(places[0]))
    require(judged.rows, f"{places[0]} holds no scored rows. Of a sweep, name one run's folder.")
    require(judged.state is State.COMPLETE or judged.metrics, f"{places[0]} did not finish. Run it again first.")
    require(
        len({row.part for row in judged.rows}) == 1,
        f"The score of {places[0]} is a mean over several tasks. Run and correct each on its own.",
    )
    run.axes, run.data = dict(judged.axes), f"the run in {paths.shown(judged.folder)}"
    rows = [row for row in judged.rows if row.status is not Status.ERROR]
    if errors := len(judged.rows) - len(rows):
        run.fall_short(f"{errors} rows of {places[0]} are errors, and are left out. Complete that run first.")
    return rows


def _asked(row: Row) -> str:
    return "\n".join([row.question, *map("{}. {}".format, row.labels, row.options)])


def _by_question(rows: Sequence[Row]) -> list[list[int]]:
    return list(group_by(range(len(rows)), lambda index: question_key(_asked(rows[index]))).values())


def _export_sample(run: Run, rows: list[Row], size: int) -> None:
    require(size >= FEWEST_LABELS, f"recipe.sample must be at least {FEWEST_LABELS}.")
    # Whole questions are drawn. A label serves every like answer, so drawing rows would favour steady answers.
    questions = [[rows[index] for index in indices] for indices in _by_question(rows)]
    chosen: list[Row] = []
    # A larger sample opens with the rows of a smaller one, so that no label is wasted.
    for asked in seeded(run.settings.seed, "to label").sample(questions, len(questions)):
        if len(chosen) < size:
            chosen += {final_answer(row.reply): row for row in asked}.values()
    golds = (row.gold if isinstance(row.gold, list) else [str(row.gold)] for row in chosen)
    cases = ((_asked(row), gold, final_answer(row.reply)) for row, gold in zip(chosen, golds, strict=True))
    write_for_labelling(run.output("to_label.tsv"), cases)
    run.metrics |= {"n": len(rows), "sampled": len(chosen)}
    run.notes.append("Write Yes or No in the file's last column, then repeat this command with labels=FILE.")
    finding = f"to_label.tsv holds {len(chosen)} answers, to questions drawn at random from the run."
    run.report += Report(finding=[finding])
    present(run, in_sweeps=True)


def _label(row: Row, judged: list[Judgment]) -> bool | None:
    """Find the label of the same answer, or else of one that differs only in case and punctuation."""
    answer = final_answer(row.reply)
    for form in (str, lambda text: normalised(text) or text):
        if found := {other.acceptable for other in judged if form(other.answer) == form(answer)}:
            return found.pop() if len(found) == 1 else None
    return None


def _check_randomness(run: Run, rows: list[Row], known: list[bool], human: Judgments, assumed: bool) -> None:
    firsts = [indices[0] for indices in _by_question(rows)]  # a question's further rows are no further evidence
    drawn = [known[index] for index in firsts]
    signs = _p_values([rows[index] for index in firsts], drawn) if any(drawn) and not all(drawn) else {}
    grave = [sign for sign, p in signs.items() if p * len(signs) < REFUSE_BELOW]
    slight = [sign for sign, p in signs.items() if p * len(signs) < WARN_BELOW and sign not in grave]
    questions = human.by_question()
    passed = sum(question_key(_asked(row)) in questions for row, has in zip(rows, known, strict=True) if not has)
    if passed and len({_asked(row) for row in rows}) == len(rows):
        sign = f"on {passed} questions only other answers than this run's were labelled"
        (grave if passed > MOST_PASSED_OVER * (passed + sum(known)) else slight).append(sign)
    if human.blanks:
        slight.append(f"{human.blanks} rows were left blank, which is safe only if they were not picked out as hard")
    require(
        assumed or not grave,
        f"The labelled answers are plainly not a random part of the run: {'; '.join(grave)}.\n"
        "Leave out labels= to get a random part to label, or insist with recipe.assume_random=true.",
    )
    run.notes += [warning(f"the labelled part may not be random: {sign}.") for sign in (*grave, *slight)]


def _p_values(rows: Sequence[Row], known: list[bool]) -> dict[str, float]:
    """For each way in which the labelled part can differ from the rest, how often a random one would as much."""
    from scipy.stats import fisher_exact, ks_2samp, mannwhitneyu

    def split(values: Sequence[float]) -> list[list[float]]:
        return [[value for value, has in zip(values, known, strict=True) if has is side] for side in (True, False)]

    passes = split([bool(row.correct) for row in rows])
    verdicts = f"the judge passes {fmean(passes[0]):.0%} of them and {fmean(passes[1]):.0%} of the rest"
    return {
        verdicts: fisher_exact([[sum(side), len(side) - sum(side)] for side in passes]).pvalue,
        "they are longer or shorter than the rest": mannwhitneyu(*split([len(row.reply) for row in rows])).pvalue,
        "they bunch in one stretch of the data": ks_2samp(*split(range(len(rows))), method="asymp").pvalue,
    }
