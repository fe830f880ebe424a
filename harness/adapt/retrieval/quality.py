"""How good the retrieved passages are, over all items."""

from collections.abc import Mapping, Sequence
from typing import Literal

from harness.adapt.remedy import Question
from harness.adapt.retrieval.corpus import Corpus, names_term
from harness.prompts.retrieved import Passage
from harness.records import Measure, Run
from harness.report import Report, Table
from harness.results.figures import with_interval
from harness.results.metrics import estimate_metrics
from harness.stats.intervals import Estimate, bounded_estimate, spread, unbounded_estimate
from harness.tasks.items import term_key

Scorer = Literal["relevance", "cosine", "bm25"]
Found = Sequence[tuple[Question, Sequence[Passage]]]
HIGH, LOW = 0.8, 0.2

_UNBOUNDED = ("cosine", "bm25")
_HEADINGS = {
    "right_sense": "right definition",
    "names_term": "term is named",
    "relevance": "relevance",
    "relevant": f"above {HIGH}",
    "irrelevant": f"below {LOW}",
    "cosine": "best cosine",
    "bm25": "best BM25 score",
}


def report_quality(run: Run, corpus: Corpus, searches: Mapping[str, Found], scorer: Scorer, top: int) -> None:
    """Adds `rag/SEARCH/[KIND/]NAME` to the metrics, and a table of them."""
    lines = []
    for search, found in searches.items():
        valued = [(question, _values(corpus, question, passages, scorer)) for question, passages in found]
        kinds = list(dict.fromkeys(question.kind for question, _ in found))
        for kind in ["", *kinds]:
            of_kind = [(question, values) for question, values in valued if kind in ("", question.kind)]
            estimates = {name: figure for name in _HEADINGS if (figure := _estimate(of_kind, name))}
            empty = sum(values["empty"] for _, values in of_kind)
            prefix = "/".join(filter(None, ["rag", search, kind]))
            run.metrics |= {f"{prefix}/n": len(of_kind), f"{prefix}/without_passages": empty}
            for name, estimate in estimates.items():
                run.metrics |= estimate_metrics(f"{prefix}/{name}", estimate)
            if kind or len(kinds) > 1:
                lines.append(([search, kind.upper() or "all", str(len(of_kind)), str(empty)], estimates))
    names = [name for name in _HEADINGS if any(name in estimates for _, estimates in lines)]
    rows = [[*cells, *(with_interval(figures.get(name), _measure(name)) for name in names)] for cells, figures in lines]
    header = ["search by", "task", "items", "no passage", *(_HEADINGS[name] for name in names)]
    note = _note(run, corpus, next(iter(searches.values())), scorer)
    best = f"the top {top} passages" if top > 1 else "the best passage"
    table = Table(f"Retrieval: {best}, shares in % [95% interval]", header, rows, note, text_columns=2)
    run.report += Report(tables=[table])


def _values(corpus: Corpus, question: Question, passages: Sequence[Passage], scorer: Scorer) -> dict[str, float]:
    best = max((passage.score or 0 for passage in passages), default=0)
    right = corpus.has_right_sense(question, passages) if question.term else None
    return {
        "empty": not passages,
        **({"names_term": any(names_term(question.term, passage) for passage in passages)} if question.term else {}),
        scorer: best,
        **({"relevant": best > HIGH, "irrelevant": best < LOW} if scorer == "relevance" else {}),
        **({} if right is None else {"right_sense": right}),
    }


def _estimate(valued: Sequence[tuple[Question, Mapping[str, float]]], name: str) -> Estimate | None:
    if not (measured := [(term_key(q.term) or q.text, values[name]) for q, values in valued if name in values]):
        return None
    terms, values = zip(*measured, strict=True)
    sample = spread(values, terms, [("", None)] * len(measured))
    return unbounded_estimate(sample) if name in _UNBOUNDED else bounded_estimate(sample, 0, 1)


def _measure(name: str) -> Measure:
    return Measure(name, None) if name in (*_UNBOUNDED, "relevance") else Measure(name)


def _note(run: Run, corpus: Corpus, found: Found, scorer: Scorer) -> str:
    if scorer == "relevance":
        scoring = (
            "Relevance is the reranker's score for an item's best passage, and 0 for an item with none. "
            "The scale is the reranker's own, on which even the right definition may score low."
        )
    else:
        scoring = "With no reranker, the best passage's own score stands in for relevance; an item with none counts 0."
    if not all(question.term for question, _ in found):
        return scoring
    if not corpus.is_glossary:
        return f"{scoring} Free text cannot tell which passage is the right definition, so that figure is withheld."
    unknown = run.metrics["rag/sense_unknown"] = sum(corpus.has_right_sense(q, ()) is None for q, _ in found)
    if not unknown:
        return scoring
    return (
        f"{scoring} The right definition's figure leaves out {unknown} of {len(found)} items, "
        "whose term the glossary defines in other words than the benchmark does."
    )
