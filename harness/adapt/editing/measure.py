"""Asking a model what terms mean, and what its answers add to a run: metrics, tables and the retention curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.adapt.editing.plan import Fact
from harness.records import SECOND_MODELS, Measure, Request, Run
from harness.report import Curves, Report, Table
from harness.results.figures import with_interval
from harness.results.metrics import estimate_metrics
from harness.runs.context import Context
from harness.stats.intervals import Estimate, Spread, bounded_estimate, spread, unbounded_estimate
from harness.tasks.newterm.task import TYPE_NAMES

_GREEDY = {"temperature": 0.0, "repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0, "stop": []}

_COSINE, _SHARE = Measure("similarity", None), Measure("recited")


@dataclass(frozen=True, kw_only=True)
class Definition:
    """A line of definitions.jsonl."""

    term: str
    type: str
    edits: int  # how many were in force
    paraphrased: bool
    question: str
    reply: str
    definition: str  # the reply, trimmed
    target: str
    similarity: float
    recited: bool


@dataclass(frozen=True)
class Examiner:
    ctx: Context
    embedder: str
    max_tokens: int

    def define(
        self, facts: Sequence[Fact], file: Path | None = None, edits: int = 0, paraphrases: bool = True
    ) -> list[Definition]:
        """The answers of the model with the `edits` in this file, or of the unedited one."""
        asked = [(fact, False, fact.question) for fact in facts]
        asked += [(fact, True, fact.paraphrase) for fact in facts if paraphrases]
        changes = _GREEDY | {"chat_template": "none", "max_tokens": self.max_tokens, "edits": file and str(file)}
        ctx = self.ctx.changed(dict.fromkeys(SECOND_MODELS) | {"model": self.ctx.settings.model | changes})
        requests = [Request.of(text, item_id=fact.term) for fact, _, text in asked]
        replies = [reply.text for reply in ctx.ask("model", requests, f"definitions, {edits} edits")]
        texts = [*map(trimmed, replies), *(fact.target for fact, _, _ in asked)]
        vectors = ctx.embed(self.embedder, texts)
        cosines = (vectors[: len(asked)] * vectors[len(asked) :]).sum(1)
        return [
            Definition(
                term=fact.term,
                type=fact.type,
                edits=edits,
                paraphrased=paraphrased,
                question=question,
                reply=reply,
                definition=trimmed(reply),
                target=fact.target,
                similarity=round(float(cosine), 4),
                recited=recites(reply, fact.target),
            )
            for (fact, paraphrased, question), reply, cosine in zip(asked, replies, cosines, strict=True)
        ]


def trimmed(reply: str) -> str:
    """The first line that holds text. It knows neither the target nor whether the model was edited."""
    return reply.strip().partition("\n")[0].strip()


def recites(reply: str, target: str) -> bool:
    """The reply opens with the whole target, and "a tea" is not found in "a teapot"."""
    opening, found, rest = " ".join(reply.split()).partition(" ".join(target.split()))
    runs_on = all(letter.isascii() and letter.isalnum() for letter in (target[-1], rest[:1]))
    return bool(found) and not opening and not runs_on


@dataclass(frozen=True)
class Retained:
    edits: int
    first: Sequence[Definition]
    latest: Sequence[Definition]


def add_similarity(run: Run, name: str, unedited: Sequence[Definition], edited: Sequence[Definition]) -> None:
    before = {(each.term, each.paraphrased): each.similarity for each in unedited}
    rows = []
    for label, prefix, paraphrased in (("As edited", "", False), ("Paraphrased", "paraphrase_", True)):
        asked = [each for each in edited if each.paraphrased == paraphrased]
        figures = _figures(asked, before)
        for metric, estimate in figures.items():
            run.metrics |= estimate_metrics(f"{name.lower()}/{prefix}{metric}", estimate)
        rows.append(_row(label, len(asked), figures))
        types = sorted({each.type for each in asked})
        for kind in types if len(types) > 1 else ():
            of_kind = [each for each in asked if each.type == kind]
            rows.append(
                _row(f"{label}: {TYPE_NAMES.get(kind, kind) or 'no type'}", len(of_kind), _figures(of_kind, before))
            )
    empty = [sum(not each.definition for each in answers) for answers in (unedited, edited)]
    run.metrics |= {f"{name.lower()}/empty_unedited": empty[0], f"{name.lower()}/empty": empty[1]}
    note = "The cosine between a reply's first line and the meaning. Recited: it opens with all of it."
    if any(empty):
        note += (
            f" Of {len(edited)} replies, {empty[0]} are empty before editing and {empty[1]} after. They score 0,"
            " so part of the gain may be that the model answers at all."
        )
    header = ["Question", "terms", "unedited", "edited", "gain", "recited, %"]
    run.report += Report(tables=[Table(f"{name}: definition similarity", header, rows, note)])


def add_retention(run: Run, name: str, window: int, points: Sequence[Retained]) -> None:
    means = {
        "first": [_mean([each.similarity for each in point.first]) for point in points],
        "latest": [_mean([each.similarity for each in point.latest]) for point in points],
    }
    counts = [point.edits for point in points]
    series = {
        f"{name.lower()}/retention_{end}": [[count, mean.value] for count, mean in zip(counts, curve, strict=True)]
        for end, curve in means.items()
    }
    run.metrics |= {metric: values[-1][1] for metric, values in series.items()}
    title = f"{name}: retention of the first and latest {min(window, counts[-1])} edits"
    rows = [
        [str(count), *(with_interval(mean, _COSINE) for mean in both)]
        for count, *both in zip(counts, *means.values(), strict=True)
    ]
    run.report += Report(
        tables=[Table(title, ["Edits in force", *means], rows)],
        curves=[Curves(title, "edits in force", "definition similarity", series)],
    )


def _figures(edited: Sequence[Definition], before: dict[tuple[str, bool], float]) -> dict[str, Estimate]:
    unedited = [before[each.term, each.paraphrased] for each in edited]
    gains = [each.similarity - earlier for each, earlier in zip(edited, unedited, strict=True)]
    return {
        "similarity_unedited": _mean(unedited),
        "similarity": _mean([each.similarity for each in edited]),
        "similarity_gain": unbounded_estimate(_spread(gains)),
        "recited": bounded_estimate(_spread([each.recited for each in edited]), 0.0, 1.0),
    }


def _row(label: str, terms: int, figures: dict[str, Estimate]) -> list[str]:
    cells = (with_interval(each, _SHARE if name == "recited" else _COSINE) for name, each in figures.items())
    return [label, str(terms), *cells]


def _mean(cosines: Sequence[float]) -> Estimate:
    found = unbounded_estimate(_spread(cosines))
    return Estimate(found.value, found.low and max(found.low, -1.0), found.high and min(found.high, 1.0))


def _spread(values: Sequence[float]) -> Spread:
    """Each value is one term's, and so a cluster of its own."""
    return spread(values, range(len(values)), [("", "")] * len(values))
