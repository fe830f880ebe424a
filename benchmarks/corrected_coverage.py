"""Coverage and width of the corrected score, with QA-eval's 301 judged questions as the population.

python benchmarks/corrected_coverage.py [DRAWS]
"""

import sys
from itertools import product

import numpy as np
from tabulate import tabulate

from harness.data import published
from harness.judges.labels import LabelsJudge
from harness.judges.lexical import ExactJudge
from harness.recipes.checking.verdicts import answer_of
from harness.stats.agreement import corrected_accuracy
from harness.tasks.tabular.qa import QA

UNLABELLED = 1000


def populations(systems):
    """For each judge and system: the human verdicts on the 301 answers, and the judge's."""
    people = LabelsJudge(path=published.HUMAN_LABELS)
    judges = {"gpt-4": LabelsJudge(path="NQ301_gpt-4.tsv"), "BEM": LabelsJudge(path="NQ301_BEM.tsv")}
    found = {}
    for system in systems:
        items = people.select(QA(data=system, recorded=True).load()).items
        verdicts = {
            name: np.array([judge.verdict(item, answer_of(item)).correct for item in items], dtype=float)
            for name, judge in {"people": people, **judges, "exact": ExactJudge()}.items()
        }
        labels = verdicts.pop("people")
        verdicts["coin"] = np.random.default_rng(0).integers(2, size=len(items)).astype(float)
        for name, said in verdicts.items():
            found.setdefault(name, []).append((labels, said))
    return found


def simulate(labels, verdicts, labelled, draws, rng):
    """Coverage and mean width: corrected, then of the labels alone. Both parts are drawn with replacement."""
    outcomes = []
    for _ in range(draws):
        drawn = rng.integers(len(labels), size=labelled + UNLABELLED)
        known = np.r_[labels[drawn[:labelled]], np.full(UNLABELLED, np.nan)]
        both = (corrected_accuracy(known, verdicts[drawn], weight=weight).estimate for weight in (None, 0))
        outcomes.append(
            [x for found in both for x in (found.low <= labels.mean() <= found.high, found.high - found.low)]
        )
    return np.mean(outcomes, axis=0)


def main(draws):
    rng, table = np.random.default_rng(0), []
    for (judge, systems), labelled in product(populations(published.SYSTEMS).items(), (30, 100, 300)):
        results = 100 * np.array([simulate(*system, labelled, draws, rng) for system in systems])
        coverage, width, plain_coverage, plain_width = results.mean(axis=0)
        table.append([judge, labelled, coverage, results[:, 0].min(), width, plain_coverage, plain_width])
    header = ["judge", "labels", "coverage", "worst system", "width", "alone: coverage", "alone: width"]
    print(tabulate(table, header, floatfmt=".1f", tablefmt="github"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
