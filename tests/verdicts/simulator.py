"""A simulated model whose truth is known, and the runs that it would leave. They go through the real verdicts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special

from harness.adapt.comparison import RemedyComparison, Variant
from harness.records import RIGHT_PROBABILITY, Measure, Row, Run, State, Status
from harness.results.metrics import add_metrics

LABELS = ("A", "B", "C", "D")
OPTIONS = ("north", "south", "east", "west")


@dataclass(frozen=True)
class Glossary:
    """The first `unknown` terms are answered at the rate `guess` without their meanings, and all else at `known`."""

    terms: int
    unknown: int
    guess: float = 0.3
    known: float = 0.9
    items: int = 12  # for each term
    templates: int = 1
    scatter: float = 0.0  # of a term's rates, on the probit scale
    alike: float = 0.0  # the share of an answer's luck that is its question's, under every prompt and template

    def answers(self, rng):
        """Without the meanings and with them: whether each template of each question of each term is right."""
        ease = self.scatter * rng.standard_normal((self.terms, 1, 1))
        told = special.ndtri(self.known) + ease
        unknown = (np.arange(self.terms) < self.unknown)[:, None, None]
        without = np.where(unknown, special.ndtri(self.guess) + ease, told)
        shared = self.alike**0.5 * rng.standard_normal((self.terms, self.items, 1))
        own = (1 - self.alike) ** 0.5 * rng.standard_normal((2, self.terms, self.items, self.templates))
        return shared + own[0] < without, shared + own[1] < told


def run_of(right, *, fixed_terms=False, status=None, answer=None, probability=None, parts=None, seed=0, name="run"):
    """`right` is by term, question and template, or just by question. The other arrays have its shape."""
    right = np.asarray(right)
    shape = (*right.shape, 1, 1)[:3]

    def at(values, place):
        return None if values is None else np.reshape(values, shape)[place]

    rows = []
    for place in np.ndindex(shape):
        term, item, template = place
        gold, own = (term + item) % 4, Status(at(status, place) or Status.OK)
        picked = (gold + (0 if at(right, place) else 1 + term % 3)) % 4
        label = (answer or LABELS[picked]) if own is Status.OK else None
        correct = None if own is Status.ERROR else label == LABELS[gold]
        details = {}
        if (p := at(probability, place)) is not None:
            details["logprobs"] = {each: np.log(p if each == LABELS[gold] else (1 - p) / 3) for each in LABELS}
        rows.append(
            Row(
                id=f"q{term}.{item}-t{template}",
                question=f"Question {item} on term {term}?",
                options=OPTIONS,
                labels=LABELS,
                term=f"term{term}",
                cluster=f"term{term}",
                part=at(parts, place) or "",
                groups={"template": f"template_{template}"},
                messages=(),
                reply=label or "",
                answer=label,
                gold=LABELS[gold],
                status=own,
                correct=correct,
                score=None if correct is None else float(correct),
                values={} if correct is None else {"accuracy": float(correct)},
                details=details,
            )
        )
    run = Run(
        folder=Path(f"{name}{seed}"),
        config={"data": "simulated", "seed": seed},
        id=f"{name}{seed}",
        recipe="evaluate",
        started="",
        state=State.COMPLETE,
        axes={"model": name},
        measures=[Measure("accuracy"), *([] if probability is None else [RIGHT_PROBABILITY])],
        rows=rows,
    )
    run.fixed_terms = fixed_terms
    add_metrics(run)
    run.metrics["chance"] = 0.25
    return run


def study_of(base, gold, remedies=(), placebo=None):
    """The remedies cost more the later they come."""
    variants = [Variant(f"R{place}", run, seconds=place) for place, run in enumerate(remedies)]
    return RemedyComparison(
        [Variant("BASE", base), Variant("PLACEBO", placebo or base), *variants, Variant("GOLD", gold)]
    )
