"""One draw for each kind of verdict, judged by the rule of version 0.1 and by today's.

Each returns figures by name, as (before, after). None stands for a figure that does not apply to the draw.
"""

from collections import defaultdict

import numpy as np
from scipy import special

from harness.adapt.choice import choice_of
from harness.adapt.comparison import RemedyComparison, Variant
from harness.audit.rules import Question, Rule, applied, cross_fitted
from harness.config import Gate
from harness.entry import Entry
from harness.recipes.glossary.verdict import verdict_on
from harness.records import Decision, Status
from harness.results.compare.differences import compare
from harness.results.compare.seeds import pooled_entries
from harness.results.gate import checks
from harness.stats import mixture
from harness.stats.intervals import ALPHA, spread, spread_of
from harness.stats.paired import bounded_contrast, holm
from harness.stats.sequential import DifferenceSequence
from tests.verdicts.simulator import LABELS, Glossary, run_of, study_of


def averaged(trial, draws, *arguments):
    """For each figure, its mean before and after."""
    rng, figures = np.random.default_rng(17), defaultdict(list)
    for _ in range(draws):
        for name, pair in trial(rng, *arguments).items():
            figures[name].append(pair)
    return {name: tuple(map(_mean, zip(*pairs, strict=True))) for name, pairs in figures.items()}


def _mean(values):
    known = [float(value) for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _difference(a, b):
    return compare([Entry(a, {"model": "a"}), Entry(b, {"model": "b"})]).main[0]


def _released_p(a, b):
    """By term, on the rows that both scored, with every part."""
    changes = [
        (x, y.correct - x.correct) for x, y in zip(a.rows, b.rows, strict=True) if None not in (x.score, y.score)
    ]
    found = bounded_contrast(spread_of(changes, a.measures[0]), 1)
    return found.p, found.difference


def fitted(rng, glossary):
    without, told = glossary.answers(rng)
    return without, mixture.fit(np.stack([without, told], axis=-1).tolist())


def unknown_terms(rng, glossary, seen=None):
    """`seen` collects each term's probability with its truth."""
    without, found = fitted(rng, glossary)
    truth = np.arange(glossary.terms) < glossary.unknown
    named = without.mean((1, 2)) <= (1 + 0.25) / 2, np.array(found.p_unknown) > 0.5
    if seen is not None:
        seen += zip(found.p_unknown, truth, strict=True)
    return {
        "found": [own[truth].mean() if truth.any() else None for own in named],
        "wrongly named": [own[~truth].mean() if not truth.all() else None for own in named],
        "count covered": (None, found.count.low <= glossary.unknown <= found.count.high),
    }


def any_glossary(rng, seen):
    """Every feature is drawn anew, for the calibration."""
    terms, known = int(rng.choice([10, 20, 40, 80])), rng.uniform(0.55, 0.97)
    glossary = Glossary(
        terms,
        unknown=round(terms * float(np.clip(rng.uniform(-0.1, 1.1), 0, 1))),
        guess=rng.uniform(0.2, known - 0.2),
        known=known,
        items=int(rng.choice([3, 6, 12])),
        templates=int(rng.choice([1, 3])),
        scatter=rng.uniform(0, 0.4),
        alike=rng.uniform(0, 0.8),
    )
    return unknown_terms(rng, glossary, seen)


def gap(rng, glossary):
    """The glossary's first sentence. Version 0.1 tested by term, in one family with the other lines of the table."""
    without, told = glossary.answers(rng)
    base, gold, placebo = (run_of(own, fixed_terms=True) for own in (without, told, glossary.answers(rng)[0]))
    tests = [_released_p(*pair) for pair in ((base, gold), (base, placebo), (placebo, gold))]
    before = holm([p for p, _ in tests])[0] < ALPHA and tests[0][1] > 0
    sentence = verdict_on("It", study_of(base, gold, placebo=placebo)).sentences[0]
    return {"says that there is a gap": (before, "does not seem to know" in sentence or "does better" in sentence)}


def meanings(rng, known, guess, terms=24):
    """task=meanings with half the terms unknown. The model picks a favourite option at the rate `guess`, if unsure."""
    unknown = np.arange(terms) < terms // 2
    favourite = rng.random((terms, 8)) < guess
    recognised = (rng.random((terms, 8)) < known) & ~unknown[:, None]
    masked = favourite & (rng.random((terms, 8)) < 0.7)  # the made-up word moves some of its picks
    runs = {"BASE": recognised | favourite, "MASKED": masked, "GOLD": rng.random((terms, 8)) < 0.95}
    study = RemedyComparison([Variant(name, run_of(right, fixed_terms=True)) for name, right in runs.items()])
    status = {term.name: term.status for term in verdict_on("It", study).terms}
    found = np.array([status[f"term{number}"] for number in range(terms)])
    return {
        "unknown terms that seem known": (None, (found[unknown] == "seems known").mean()),
        "known terms called unknown": (None, (found[~unknown] == "not known").mean()),
        "unknown terms found": (None, (found[unknown] == "not known").mean()),
    }


def probability(rng, shift, questions=40):
    """The meaning moves each question's log-odds by `shift`, and the model picks the right answer above even odds."""
    odds = rng.normal(0, 1.5, questions) + rng.normal(0, 0.7, (2, questions)) + [[0], [shift]]
    a, b = (run_of(own > 0, probability=special.expit(own)) for own in odds)
    comparison = compare([Entry(a, {"model": "a"}), Entry(b, {"model": "b"})])
    return {"finds a difference": (comparison.main[0].clear, bool(comparison.in_probability(comparison.main[0])))}


def missing_rows(rng, questions=200):
    """The first is truly at 71% and the second at 57%. The first's calls fail where only it is right."""
    kind = rng.choice(4, questions, p=[0.5, 0.21, 0.07, 0.22])  # both, the first, the second, neither
    status = np.where((kind == 1) & (rng.random(questions) < 0.95), Status.ERROR, Status.OK)
    found = _difference(run_of(kind < 2, status=status), run_of(kind % 2 == 0))
    wrong_way = found.contrast.difference > 0
    return {"calls the worse one better": (found.contrast.p < ALPHA and wrong_way, found.clear and wrong_way)}


def bad_replies(rng, share, answer=None):
    """The model knows every term. Under BASE a share of its replies is unreadable, or all get one label."""
    without, told = Glossary(30, 0, items=6).answers(rng)
    status = np.where(rng.random(without.shape) < share, Status.UNPARSED, Status.OK)
    base, gold = run_of(without, status=status, answer=answer, fixed_terms=True), run_of(told, fixed_terms=True)
    p, difference = _released_p(base, gold)
    said = " ".join(verdict_on("It", study_of(base, gold)).sentences)
    return {
        "says that terms are unknown": (p < ALPHA / 3 and difference > 0, "seem to know" in said or "better" in said)
    }


def thin_part(rng):
    """The second run is 20 points better everywhere. Of one part the two share two questions."""
    parts = ["whole"] * 200 + ["thin"] * 2
    a, b = (run_of(rng.random(len(parts)) < rate, parts=parts) for rate in (0.5, 0.7))
    found, (p, difference) = _difference(a, b), _released_p(a, b)
    return {
        "finds the gain": (p < ALPHA and difference > 0, found.clear and found.contrast.difference > 0),
        "shows a loss": (difference < 0, found.contrast.difference < 0),
    }


def seeds(rng, count, effect, gain=0.0, questions=200):
    """Two settings. Each seed moves all questions at once, with the standard deviation `effect`."""
    ease = rng.uniform(0.25, 0.75, questions)
    runs = [
        run_of(rng.random(questions) < ease + shift + rng.normal(0, effect), seed=seed, name=name)
        for name, shift in (("a", 0), ("b", gain))
        for seed in range(count)
    ]
    rivals = compare([Entry(run, {"model": run.axes["model"], "seed": str(run.config["seed"])}) for run in runs])
    before = any(own.clear for own in rivals.main if own.a.settings["model"] != own.b.settings["model"])
    return {"finds a difference": (before, compare(pooled_entries(runs)).main[0].clear)}


def best_rule(rng, questions=30):
    """No rule works on these questions, so the truth is chance: 25%."""
    words = ["".join(rng.choice(list("abcdefgh"), rng.integers(2, 9))) for _ in range(4 * questions)]
    asked = [Question("?", tuple(words[4 * n : 4 * n + 4]), int(rng.integers(4)), "", LABELS) for n in range(questions)]
    crossed = cross_fitted(asked, list(map(str, range(questions))))
    return {"score of the best rule": (max(map(Rule.accuracy, applied(asked))), crossed.accuracy())}


def remedies(rng, gains, questions=200):
    """Figures are of the draws in which a remedy is recommended."""
    base = rng.random(questions) < 0.5

    def moved(gain):
        return run_of(base ^ (rng.random(questions) < np.where(base, 0.25 - gain, 0.25 + gain)))

    compared = study_of(run_of(base), run_of(np.ones(questions, bool)), [moved(gain) for gain in gains])
    if not (choice := choice_of(compared)):
        return {"recommends one": (False, False)}
    helping = [variant for variant in compared.variants if variant.is_remedy and compared.helps(variant.name)]
    top = max(helping, key=lambda variant: variant.run.metrics["accuracy"])
    both = [(compared.gain(top.name), gains[top.seconds]), (choice.gain, gains[choice.variant.seconds])]
    is_best = [gains.count(truth) == 1 and truth == max(gains) for _, truth in both]
    return {
        "recommends one": (True, True),
        "gain reported": [found.value for found, _ in both],
        "gain covered": [found.low <= truth <= found.high for found, truth in both],
        "wrongly says that it helps most": (not is_best[0], not is_best[1] and not choice.level),
    }


def gate(rng, drop, questions=300):
    """`gate.max_drop=0.05`. Without a gate, users hold the two scores to that themselves."""
    old = rng.random(questions) < 0.8
    new = old ^ (rng.random(questions) < np.where(old, (0.03 + drop) / 0.8, 0.03 / 0.2))
    outcome = checks.drop(Gate(), Entry(run_of(old), {}), Entry(run_of(new), {}), 0.05).decision
    within = new.mean() - old.mean() >= -0.05
    return {"passes": (within, outcome is Decision.PASSED), "says worse": (not within, outcome is Decision.WORSE)}


def sequential(rng, gain, terms=230, items=3):
    """Without the recipe, users look at the ordinary test after every ten terms."""
    ease = rng.uniform(0.2, 0.7, (terms, 1))
    luck = np.where(rng.random((2, terms, items)) < 0.7, rng.random((terms, items)), rng.random((2, terms, items)))
    changes = (luck[1] < ease + gain).astype(float) - (luck[0] < ease)
    interval, asked = DifferenceSequence(), 0
    while asked < terms and not interval.outcome(0.05):
        interval.add(*[changes[asked].mean()] * 2)
        asked += 1

    def peek(count):
        clusters = np.repeat(np.arange(count), items).tolist()
        return bounded_contrast(spread(changes[:count].ravel(), clusters, [("", None)] * len(clusters)), 1).p < ALPHA

    stopped = next((count for count in range(10, terms + 1, 10) if peek(count)), None)
    return {
        "finds a difference": (bool(stopped), interval.outcome(0.05) in ("higher", "lower")),
        "says equal": (None, interval.outcome(0.05) == "equal"),
        "difference covered": (None, interval.low <= gain <= interval.high),
        "share of the terms asked": ((stopped or terms) / terms, asked / terms),
    }
