"""recipe=agreement: judges scored against human labels."""

from collections.abc import Mapping
from typing import Any, Literal

from harness.data import published
from harness.data.judgments import gold_cell
from harness.data.spreadsheet import write_csv
from harness.errors import require
from harness.recipes.checking.verdicts import Cases, Judged, answer_of, ask_judges, load_cases, short_name
from harness.records import Measure, Run, Status
from harness.report import Report, Table
from harness.results.compare.exports import save_table
from harness.results.figures import RATE, estimate_of, metric_name, number, with_interval
from harness.results.metrics import estimate_metrics
from harness.results.present import present
from harness.runs.context import Context
from harness.settings import check_type
from harness.stats.agreement import CELLS, Floats, agreement_estimates, confusion, kappa_gain, kendall_tau
from harness.stats.intervals import Estimate
from harness.tasks.tabular.judge_table import systems_table

DISAGREEMENTS_SHOWN = 30  # for each judge, in the report; the file holds all


def agreement(
    run: Run, ctx: Context, half: Literal["all", "tuning", "held_out"], questions: str | None, baseline: str | None
) -> None:
    require(run.settings.axes["task"] == "qa", "recipe=agreement reads labelled open answers. Leave out task=.")
    on_published = run.settings.data is None
    names = _listed(run, "judges", ["exact", "f1", *(published.JUDGMENTS if on_published else [])])
    known = [run.settings.axes["judge"], *map(short_name, names)]
    require(baseline in (None, *known), f"recipe.baseline must be one of {', '.join(dict.fromkeys(known))}.")
    cases = load_cases(run, half, questions, _listed(run, "systems", published.SYSTEMS if on_published else []))
    results, people = ask_judges(ctx, names, cases)
    human_scores = people.scores
    run.metrics |= {"n": len(cases.pairs), "questions": len({item.cluster for item in cases.pairs})}
    run.metrics |= {f"reference/{metric_name(system)}/accuracy": score for system, score in human_scores.items()}
    for name, result in results.items():
        metrics = _metrics(
            run, result, cases, human_scores, results[baseline] if baseline not in (None, name) else None
        )
        run.metrics |= {f"{metric_name(name)}/{key}": value for key, value in metrics.items()}
        _account_for_failures(run, name, result, cases)
    tables = [_judges_table(run, list(results), half, baseline)]
    if (tau := kendall_tau(list(people.mean_f1.values()), list(human_scores.values()))) is not None:
        run.metrics["mean_f1/tau"] = tau
        run.notes.append(f"Ranking the systems by mean F1 gives tau {tau:.3f}.")
    if human_scores:
        scores = {name: result.scores for name, result in results.items()} | {"human labels": human_scores}
        tables.append(save_table(run, systems_table(scores, "human labels")))
    listed = _disagreements(run, results, cases)
    run.report = Report(finding=[_finding(run, list(results))], tables=[*tables, listed]) + run.report
    present(run, tables, in_sweeps=True)


def _listed(run: Run, key: str, default: list[str]) -> list[str]:
    value = run.config[key]
    check_type(value, list[str] | str | None, key)
    return default if value is None else [value] if isinstance(value, str) else value


def _confusion(result: Judged, cases: Cases, among: set[str]) -> Floats:
    pairs = [(item, label) for item, label in zip(cases.pairs, cases.labels, strict=True) if item.id in among]
    return confusion(
        [result.verdicts[item.id] for item, _ in pairs],
        [label for _, label in pairs],
        [item.cluster for item, _ in pairs],
    )


def _metrics(
    run: Run, result: Judged, cases: Cases, human_scores: dict[str, float], baseline: Judged | None
) -> dict[str, float]:
    seed = run.settings.seed
    counts = _confusion(result, cases, set(result.verdicts))
    metrics: dict[str, float] = {
        "pairs": len(result.verdicts),
        **{cell: int(total) for cell, total in zip(CELLS, counts.sum(axis=0), strict=True)},
        "errors": len(result.errors),
        "judge_failures": sum(row.status is Status.JUDGE_FAILURE for row in result.rows),
    }
    estimates: dict[str, Estimate] = agreement_estimates(counts, seed)
    if baseline:
        both = result.verdicts.keys() & baseline.verdicts.keys()
        if gain := kappa_gain(_confusion(result, cases, both), _confusion(baseline, cases, both), seed):
            estimates["kappa_gain"] = gain
    for name, found in estimates.items():
        metrics |= estimate_metrics(name, found)
    systems = [system for system in human_scores if system in result.scores]
    metrics |= {f"{metric_name(system)}/accuracy": result.scores[system] for system in systems}
    tau = kendall_tau([result.scores[system] for system in systems], [human_scores[system] for system in systems])
    return metrics if tau is None else metrics | {"tau": tau}


def _account_for_failures(run: Run, name: str, result: Judged, cases: Cases) -> None:
    failures = run.metrics[f"{metric_name(name)}/judge_failures"]
    if result.errors:
        run.fall_short(f"{name}: {len(result.errors)} answers were left out as errors. The first: {result.errors[0]}")
    if failures > result.judge.max_failure_share * len(cases.pairs):
        run.fall_short(f"{name} gave no verdict on {failures} of {len(cases.pairs)} pairs.")
    if lacking := len(cases.pairs) - len(result.verdicts):
        run.notes.append(f"Pairs without a verdict from {name}, left out for it: {lacking}.")


def _finding(run: Run, names: list[str]) -> str:
    kappas = {name: key for name in names if (key := f"{metric_name(name)}/kappa") in run.metrics}
    if not kappas:
        return "No judge has a kappa: that needs both Yes and No among the verdicts or the labels."
    best = max(kappas, key=lambda name: run.metrics[kappas[name]])
    return f"{best} has the highest kappa with the labels: {_coefficient(run, kappas[best])}."


def _coefficient(run: Run, name: str) -> str:
    return with_interval(estimate_of(run.metrics, name), Measure(name, None), digits=3)


def _judges_table(run: Run, names: list[str], half: str, baseline: str | None) -> Table:
    rows = []
    for name in names:
        prefix = f"{metric_name(name)}/"
        rates = (number(run.metrics.get(prefix + rate), RATE) for rate in ("agreement", "precision", "recall"))
        kappas = (_coefficient(run, prefix + kappa) for kappa in ("kappa", "kappa_gain", "tau"))
        rows.append([name, str(run.metrics[f"{prefix}pairs"]), *rates, *kappas])
    header = ["judge", "pairs", "agreement", "precision", "recall", "kappa", f"kappa − {baseline}", "tau"]
    filled = [column for column in range(len(header)) if any(row[column] for row in rows)]
    which = "" if half == "all" else f", the {half.replace('_', '-')} half"
    return Table(
        f"Judges against the labels on {run.metrics['questions']} questions{which}, rates in % [95% interval]",
        [header[column] for column in filled],
        [[row[column] for column in filled] for row in rows],
    )


def _disagreements(run: Run, results: dict[str, Judged], cases: Cases) -> Table:
    header = ["Judge", "Question", "Gold answers", "Model answer", "Label", "Verdict", "Grounds"]
    everything, shown = [], []
    for name, result in results.items():
        grounds = {row.id: _grounds(row.details) for row in result.rows}
        rows = [
            [name, item.question, gold_cell(item.gold), answer_of(item), *words, grounds.get(item.id, "")]
            for item, label in zip(cases.pairs, cases.labels, strict=True)
            if result.verdicts.get(item.id) is (not label)
            for words in [("Yes", "No") if label else ("No", "Yes")]
        ]
        everything += rows
        shown += rows[:: len(rows) // DISAGREEMENTS_SHOWN + 1]
    write_csv(run.output("disagreements.tsv"), [header, *everything], delimiter="\t")
    run.notes.append(f"All {len(everything)} disagreements are in disagreements.tsv.")
    return Table(f"Disagreements, up to {DISAGREEMENTS_SHOWN} for each judge", header, shown, text_columns=len(header))


def _grounds(details: Mapping[str, Any]) -> str:
    figures = [f"{key} {details[key]:.2f}" for key in ("grader_probability", "word_overlap") if key in details]
    return " / ".join([*figures, *details.get("grader_replies", [])])
