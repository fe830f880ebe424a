"""How often each verdict is right, on a simulated model whose truth is known: by version 0.1's rules, and today's.

python -m benchmarks.verdicts                       # all, with 300 seeded draws of each case
python -m benchmarks.verdicts terms gap --draws 50
"""

import argparse

import numpy as np
from tabulate import tabulate

from tests.verdicts import trials
from tests.verdicts.simulator import Glossary

REALISTIC = {"templates": 3, "scatter": 0.3, "alike": 0.6}
CASES = {
    "terms": [
        (name, trials.unknown_terms, glossary)
        for name, glossary in {
            "20 of 40, a good guesser (70% against 95%)": Glossary(40, 20, 0.7, 0.95),
            "20 of 40, a weak model (30% against 55%)": Glossary(40, 20, 0.3, 0.55),
            "4 of 30 (30% against 90%)": Glossary(30, 4),
            "none of 40": Glossary(40, 0),
            "none of 40, a weak model": Glossary(40, 0, known=0.55),
            "all of 40": Glossary(40, 40),
            "all of 40, a good guesser": Glossary(40, 40, 0.7, 0.95),
            "2 of 5 (50% against 90%)": Glossary(5, 2, 0.5),
            "15 of 40, uneven terms in 3 templates": Glossary(40, 15, 0.4, 0.8, **REALISTIC),
            "120 of 300, with 3 questions each": Glossary(300, 120, 0.33, 0.83, items=3),
        }.items()
    ],
    "gap": [
        ("5 of 5 terms at 50%", trials.gap, Glossary(5, 5, 0.5)),
        ("3 of 10 terms at 30%", trials.gap, Glossary(10, 3)),
        ("4 of 30 terms at 30%", trials.gap, Glossary(30, 4)),
        ("none of 10 terms", trials.gap, Glossary(10, 0)),
        ("none of 15 uneven terms in 3 templates", trials.gap, Glossary(15, 0, known=0.7, **REALISTIC)),
    ],
    "probability": [
        ("40 questions, a small gain", trials.probability, 0.5),
        ("40 questions, no gain", trials.probability, 0.0),
    ],
    "faults": [
        ("calls fail where only one run is right", trials.missing_rows),
        ("all replies under BASE are unreadable", trials.bad_replies, 1.0),
        ("30% of them are", trials.bad_replies, 0.3),
        ("all get one label", trials.bad_replies, 0.0, "A"),
        ("a part with two shared questions", trials.thin_part),
        ("30 questions that no rule can answer", trials.best_rule),
    ],
    "seeds": [
        ("no gain, 3 seeds", trials.seeds, 3, 0.0),
        ("no gain, 3 seeds that move scores by 6 points", trials.seeds, 3, 0.06),
        ("15 points, 3 seeds", trials.seeds, 3, 0.0, 0.15),
    ],
    "remedies": [
        ("four that gain nothing", trials.remedies, (0.0,) * 4),
        ("four that gain 6 points", trials.remedies, (0.06,) * 4),
        ("one gains 20 points, and three 3", trials.remedies, (0.03, 0.03, 0.03, 0.2)),
    ],
    "meanings": [
        (f"known terms recognised {known:.0%} of the time, lucky picks {guess:.0%}", trials.meanings, known, guess)
        for known, guess in ((0.9, 0.25), (0.9, 0.05), (0.7, 0.25))
    ],
    "gate": [(f"a drop of {drop:.0%}, where 5% is allowed", trials.gate, drop) for drop in (0.0, 0.05, 0.15)],
    "sequential": [(f"a gain of {gain:.0%}", trials.sequential, gain) for gain in (0.0, 0.05, 0.15)],
}


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def calibration(draws: int) -> None:
    seen: list[tuple[float, bool]] = []
    covered = trials.averaged(trials.any_glossary, draws, seen)["count covered"][1]
    stated, truth = np.array(seen).T
    bins = np.digitize(stated, [0.1, 0.3, 0.5, 0.7, 0.9])
    rows = [[(bins == own).sum(), *(percent(each[bins == own].mean()) for each in (stated, truth))] for own in range(6)]
    print(tabulate(rows, ["terms", "mean p_unknown", "truly unknown"], "github", disable_numparse=True))
    print(f"\nOver these random glossaries, the count was covered in {percent(covered)}%.\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verdicts", nargs="*", metavar="|".join([*CASES, "calibration"]))
    parser.add_argument("--draws", type=int, default=300)
    options = parser.parse_args()
    for verdict in options.verdicts or [*CASES, "calibration"]:
        if verdict == "calibration":
            calibration(options.draws)
            continue
        rows = [
            [name, figure, percent(pair[1])]
            for name, trial, *arguments in CASES[verdict]
            for figure, pair in trials.averaged(trial, options.draws, *arguments).items()
            if pair[1] is not None
        ]
        print(tabulate(rows, [verdict, "outcome", "in %"], "github", disable_numparse=True), "\n", flush=True)


if __name__ == "__main__":
    main()
