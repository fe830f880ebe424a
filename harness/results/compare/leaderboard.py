"""A comparison's tables: the scores, the differences, and what the reader must know about them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from harness.records import SERVED_BY, STATUS_COUNTS, Measure, Run
from harness.report import Table
from harness.results.compare.differences import MOST_PAIRS_BY_PART, Comparison, Difference
from harness.results.compare.entries import Entry, named
from harness.results.figures import (
    count,
    figure,
    is_rate,
    metric_key,
    number,
    p_value,
    shown_measures,
    with_interval,
    words,
)
from harness.results.metrics import BASELINES, LOW_LABELS, rules_note
from harness.stats.paired import POWER

MOST_PART_COLUMNS = 6
_EXAMPLES = 3
THESE_TERMS = (
    "The differences are about these terms, and say nothing of others. For terms in general, use claim=similar_terms."
)

SUBTASKS = ("coma", "cost", "csj")
WITHOUT_MEANING = {"GOLD": "BASE", "FEW_SHOT_GOLD": "FEW_SHOT"}


@dataclass
class Board:
    """Runs on the same data, the highest first. Scores on different data are never ranked together."""

    entries: list[Entry]
    measures: list[Measure]

    @property
    def headline(self) -> Measure:
        return self.measures[0]

    @property
    def fullest(self) -> Entry:
        return max(self.entries, key=lambda entry: entry.run.metrics.get("n", 0))

    @property
    def parts(self) -> dict[str, str]:
        parts = self.fullest.parts
        return parts if 1 < len(parts) <= MOST_PART_COLUMNS else {}

    @property
    def title(self) -> str:
        data = {entry.run.data for entry in self.entries}
        return self.fullest.run.axes.get("task", "") + (f" on {data.pop()}" if len(data) == 1 else "")

    def table(self, brief: bool = False) -> Table:
        """`brief` keeps only the headline's interval."""
        headline, others = self.headline, self.measures[1:]
        columns = [(headline, prefix) for prefix in self.parts.values()] + [(measure, "") for measure in others]
        failed = [name for name in STATUS_COUNTS.values() if any(e.run.metrics.get(name) for e in self.entries)]
        rows, seeded = [], any(entry.seeds for entry in self.entries)
        for entry in self.entries:
            run = entry.run
            found = [(figure(run, measure, prefix), measure) for measure, prefix in columns]
            cells = [number(f.value, measure) if f and brief else with_interval(f, measure) for f, measure in found]
            overall = with_interval(figure(run, headline), headline)
            rows.append([entry.label, count(run.metrics.get("n")), overall, *cells])
            rows[-1] += [count(run.metrics.get(name)) for name in failed] + [seed_spread(entry, headline)] * seeded
        metrics = self.fullest.run.metrics
        for name, label in BASELINES.items():
            if name in metrics:
                values = (number(metrics.get(metric_key(name, p)), headline) for p in ["", *self.parts.values()])
                rows.append([label, count(metrics.get("n")), *values, *[""] * (len(others) + len(failed) + seeded)])
        header = ["", "n", words(headline.name), *self.parts, *(words(m.name) for m in others), *map(words, failed)]
        header += ["spread of seeds"] * seeded
        unit = ", rates in %" if any(map(is_rate, self.measures)) else ""
        return Table(f"{self.title}{unit} [95% interval]", header, rows, rules_note(self.fullest.run))


def seed_spread(entry: Entry, measure: Measure) -> str:
    scores = [found.value for seed in entry.seeds if (found := figure(seed.run, measure))]
    if len(scores) < 2:
        return ""
    return f"{number(min(scores), measure)} to {number(max(scores), measure)}, SD {number(stdev(scores), measure)}"


def boards(comparison: Comparison) -> list[Board]:
    linked = {entry: [entry] for entry in comparison.scored}
    for difference in comparison.differences:
        a, b = linked[difference.a], linked[difference.b]
        if a is not b and difference.a.run.axes.get("task") == difference.b.run.axes.get("task"):
            a += b
            linked |= dict.fromkeys(b, a)
    found = []
    for entries in {id(group): group for group in linked.values()}.values():
        if measures := shown_measures([entry.run for entry in entries]):
            scores = {entry: figure(entry.run, measures[0]) for entry in entries}
            ranked = sorted(entries, key=lambda entry: (0, -own.value) if (own := scores[entry]) else (1, 0))
            found.append(Board(ranked, measures))
    return found


def differences_table(differences: Sequence[Difference]) -> Table:
    rows, previous = [], None
    for found in differences:
        contrast, measure = found.contrast, found.measure
        rows.append(
            [
                "" if previous == (found.a, found.b) else found.label,
                found.metric,
                count(found.pairs),
                with_interval(contrast.estimate, measure, signed=True),
                p_value(contrast.p),
                p_value(found.p_adjusted),
                number(contrast.detectable, measure) or "none",
            ]
        )
        previous = (found.a, found.b)
    missing = ", and for the worst that missing rows could have been" * any(found.worst for found in differences)
    return Table(
        "Differences on the items that both runs scored, paired by item [95% interval]",
        ["", "metric", "pairs", "difference", "p", "Holm p", "detectable"],
        rows,
        f"Holm p allows for the number of tests{missing}. "
        f"A true gap of the detectable size shows {POWER:.0%} of the time.",
        text_columns=2,
    )


def cautions(comparison: Comparison, group: Run) -> list[str]:
    # A sweep's problems are those of its runs; a recipe may have its own.
    notes = [*(group.problem.splitlines() if group.report.finding else []), *group.notes]
    for entry in comparison.entries:
        if entry.mark:
            outcome = "" if entry.scored else " and is left out"
            notes.append(f"{entry.label} did not finish{outcome}. {entry.run.problem.partition(chr(10))[0]}".strip())
    notes += _first_few([_missing_rows(found) for found in comparison.main if found.worst], "have missing rows")
    thin = [
        f"{a.name} and {b.name} share only {' and '.join(f'{n} of the questions of {part}' for part, n in own.items())}"
        ", too few to weigh as much as a whole part. Their difference leaves those out."
        for (a, b), own in comparison.left_out.items()
    ]
    notes += _first_few(thin, "leave out a part")
    partial = [
        f"{found.label} rests on the {found.pairs:,} shared rows, of {sizes[1]:,} and {sizes[0]:,}."
        for found in comparison.main
        if found.pairs < max(sizes := [entry.run.metrics.get("n", 0) for entry in (found.a, found.b)])
    ]
    notes += _first_few(partial, "share only some of their rows")
    if any(found.a.run.fixed_terms and found.b.run.fixed_terms for found in comparison.main):
        notes.append(THESE_TERMS)
    if comparison.parts_untested:
        notes.append(
            f"With more than {MOST_PAIRS_BY_PART} pairs of runs, only the overall scores are tested, and not those of "
            "the parts. For these, compare fewer runs with recipe=compare."
        )
    for reason in dict.fromkeys(comparison.untested.values()):
        apart = [f"{a.name} and {b.name}" for (a, b), own in comparison.untested.items() if own == reason]
        notes.append(f"Side by side without a test: {_some(apart)}. {reason}.")
    said_by = defaultdict(list)
    for entry in comparison.scored:
        for note in entry.run.notes:
            if note not in group.notes:
                said_by[note].append(entry.name)
    everyone = len(comparison.scored)
    said = {note: note if len(names) == everyone else f"{_some(names)}: {note}" for note, names in said_by.items()}
    urgent = [said.pop(note) for note in list(said) if note.startswith(LOW_LABELS)]
    return [*urgent, *notes, *said.values()]


def undermines(note: str) -> bool:
    """Whether a note bears on how far the finding can be trusted, and so has to be read before it."""
    return any(sign in note for sign in ("Warning: ", " did not finish", " missing rows"))


def meaning_gaps(differences: Sequence[Difference], told: str) -> dict[str, tuple[Difference, int]]:
    """What being told the meaning is worth, by model: each difference, and its sign for the side that was told."""
    gaps, signs = {}, {(WITHOUT_MEANING[told], told): 1, (told, WITHOUT_MEANING[told]): -1}
    for found in differences:
        sign = signs.get((found.a.run.axes.get("prompt", ""), found.b.run.axes.get("prompt", "")))
        others = [{k: v for k, v in entry.settings.items() if k != "prompt"} for entry in (found.a, found.b)]
        if sign and others[0] == others[1]:
            label = named({"model": found.a.run.axes.get("model", "")} | others[0]) + (found.a.mark or found.b.mark)
            gaps[label] = found, sign
    return gaps


def _first_few(notes: Sequence[str], others: str) -> list[str]:
    return [*notes[:_EXAMPLES], *[f"{len(notes) - _EXAMPLES} more pairs {others}."] * (len(notes) > _EXAMPLES)]


def _missing_rows(found: Difference) -> str:
    low, high = (number(end, found.measure, signed=True) for end in found.limits)
    reach = f", the difference lies between {low} and {high}" if low and high else " is unknown"
    return f"{found.label}: whatever the {found.worst and found.worst.missing:,} missing rows would have been{reach}."


def version_warnings(entries: Sequence[Entry]) -> list[str]:
    versions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for version in entry.run.models.get("model", {}).get(SERVED_BY, ()):
            versions[str(entry.run.config["model"].get("name"))][version].append(entry.name)
    return [
        f"Warning: {name} answered in different versions, which may explain a difference: "
        f"{'; '.join(f'{version} in {_some(names)}' for version, names in own.items())}."
        for name, own in versions.items()
        if len(own) > 1
    ]


def _some(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _EXAMPLES} more" if len(names) > _EXAMPLES else ""
    return "; ".join(names[:_EXAMPLES]) + more


def newterm_table(entries: Sequence[Entry], full_names: bool = False) -> Table | None:
    """None if no run is of NewTerm. `full_names` puts the edition on every column, not only on its first."""
    scores: dict[tuple[str, str, bool], dict[str, float]] = defaultdict(dict)
    unfinished = set()
    for entry in entries:
        if not (entry.parts and set(entry.parts) <= set(SUBTASKS)):
            continue
        axes, prompt = entry.run.axes, entry.run.axes.get("prompt", "BASE")
        settings = {key: value for key, value in entry.settings.items() if key not in ("task", "year", "data")}
        settings |= {"model": axes.get("model", ""), "prompt": WITHOUT_MEANING.get(prompt, prompt)}
        line = named({key: value for key, value in settings.items() if (key, value) != ("prompt", "BASE")})
        edition = axes.get("year") or axes.get("data", "")
        own = {part: entry.run.metrics.get(f"{prefix}/accuracy") for part, prefix in entry.parts.items()}
        # task=coma beside task=newterm: a line takes each subtask from the first run that has it.
        key = (line, edition, prompt in WITHOUT_MEANING)
        scores[key] = {part: value for part, value in own.items() if value is not None} | scores[key]
        if entry.mark:
            unfinished.add(line)
    if not scores:
        return None
    lines, editions = dict.fromkeys(key[0] for key in scores), dict.fromkeys(key[1] for key in scores)
    rows = []
    for line in lines:
        row = [f"{line} (incomplete)" if line in unfinished else line]
        for edition in editions:
            base, gold = scores[line, edition, False], scores[line, edition, True]
            values = [*map(base.get, SUBTASKS), _mean(base), _mean(gold)]
            row += ["" if value is None else f"{value * 100:.2f}" for value in values]
        rows.append(row)
    header = [
        f"{Path(edition).name} {name}" if full_names or name == "COMA" else name
        for edition in editions
        for name in ("COMA", "COST", "CSJ", "mean", "Gold")
    ]
    note = "Gold is the mean with the term's meaning given. CSJ is plain accuracy, as in the paper."
    return Table("In the NewTerm paper's layout, accuracy in %", ["model", *header], rows, note)


def _mean(scores: dict[str, float]) -> float | None:
    return fmean(scores.values()) if len(scores) == len(SUBTASKS) else None
