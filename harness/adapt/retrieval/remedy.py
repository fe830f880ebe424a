"""Retrieval as a remedy: find passages for each question, and evaluate with a prompt that shows them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from time import monotonic
from typing import Any, Literal

import regex

from harness import paths
from harness.adapt.remedy import Outcome, Question, Remedy, RemedyInput, Treatment
from harness.adapt.retrieval.corpus import SMALLEST_CHUNK, Corpus, of_documents, of_glossaries, of_searches
from harness.adapt.retrieval.quality import Scorer, report_quality
from harness.adapt.retrieval.ranking import TRACKS, Ranker, Reranker, Track, query_of, vectors
from harness.adapt.retrieval.saved import query_key, read_searches, write_searches
from harness.data.documents import read_documents
from harness.data.glossary import glossary_file, read_glossary
from harness.errors import require, require_extra
from harness.models.embeddings import HOSTED, embedding_version
from harness.prompts.retrieved import SHOWN, Passage, write_passages
from harness.records import Run
from harness.settings import instantiate
from harness.web.recorded import Search, Web
from harness.web.search import SERVICES

SourceName = Literal["glossary", "documents", "saved", "searxng", "brave"]
SEARCHES_FILE = "searches.jsonl"

PASSAGES_FILE = "passages.jsonl"
_PROMPT = {"_target_": "harness.prompts.retrieved.RetrievedPrompt", "meaning": "none"}


@dataclass
class Reading:
    corpus: Corpus
    notes: list[str]
    seconds: float = 0.0  # that reading took
    search_seconds: dict[str, float] = field(default_factory=dict)  # by query, when the search was really made

    def seconds_for(self, queries: Sequence[str]) -> float:
        return self.seconds + sum(self.search_seconds.get(query, 0) for query in queries)


def queries_of(lesson: RemedyInput, tracks: Sequence[Track] = TRACKS) -> list[str]:
    return list(dict.fromkeys(query_of(question, track) for track in tracks for question in lesson.questions))


def read_source(source: SourceName, path: str | list[str] | None, lesson: RemedyInput, chunk_tokens: int) -> Reading:
    places = [paths.user_path(name) for name in ([path] if isinstance(path, str) else path or [])]
    require(places or source == "glossary", f"rag.source={source} needs rag.path=FILE_OR_FOLDER.")
    for place in places:
        require(place.exists(), f"rag.path: there is no file or folder {paths.shown(place)}.")
    start = monotonic()
    notes: list[str] = []
    if source == "glossary":
        corpus = _glossaries(places, lesson)
    elif source == "documents":
        documents = read_documents(places, notes, "rag.path", "RAG")
        corpus = of_documents((Passage(**document._asdict()) for document in documents), chunk_tokens)
    else:
        wanted = set(map(query_key, queries_of(lesson)))
        searches = [search for search in read_searches(places, notes) if search.query in wanted]
        corpus = of_searches(searches, chunk_tokens)
        notes += _told(searches)
    return Reading(corpus, notes, monotonic() - start)


def search_web(web: Web, lesson: RemedyInput, chunk_tokens: int) -> Reading:
    searches = web.searches(queries_of(lesson))
    write_searches(output_folder(lesson.run) / SEARCHES_FILE, searches)
    notes = _told(searches, " See rag.web.refresh=failed, and the limits under rag.web.")
    return Reading(of_searches(searches, chunk_tokens), notes, search_seconds={s.query: s.seconds for s in searches})


def output_folder(run: Run) -> Path:
    folder = run.output("rag")
    folder.mkdir(exist_ok=True)
    return folder


def _glossaries(places: Sequence[Path], lesson: RemedyInput) -> Corpus:
    files = list(map(glossary_file, places))
    for file in files:
        require(file.is_file(), f"rag.path: {paths.shown(file)} is no glossary file. Add rag.source=documents.")
    named = [(paths.shown(file), read_glossary(file)) for file in files]
    return of_glossaries(named or [("glossary", lesson.glossary)])


def _told(searches: Sequence[Search], mend: str = "") -> list[str]:
    notes = []
    if days := sorted({search.date[:10] for search in searches if search.date}):
        notes.append(f"RAG's {len(searches)} searches date from {' to '.join(dict.fromkeys([days[0], days[-1]]))}.")
    hits = [hit for search in searches for hit in search.hits]
    if failures := Counter(hit.failure for hit in hits if hit.failure):
        notes.append(
            f"{failures.total()} of {len(hits)} pages could not be fetched, and their snippets stand in. "
            f"The most common cause: {failures.most_common(1)[0][0]}.{mend}"
        )
    return notes


@dataclass(kw_only=True)
class Retrieval(Remedy):
    name = "RAG"

    source: SourceName
    path: str | list[str] | None
    chunk_tokens: int
    bm25: bool
    match_stop_words: bool
    embeddings: str | None
    embedding_price: float | None
    reranker: str | None
    candidates: int
    top: int
    show: Literal["question", "term", "both"]
    web: dict[str, Any]

    def __post_init__(self) -> None:
        require(self.bm25 or self.embeddings, "Retrieval needs rag.bm25=true, or a model in rag.embeddings.")
        require(self.top > 0, "rag.top must be at least 1.")
        require(not self.reranker or self.candidates >= self.top, "rag.candidates cannot be below rag.top.")
        require(self.chunk_tokens >= SMALLEST_CHUNK, f"rag.chunk_tokens must be at least {SMALLEST_CHUNK}.")
        self._local = [name for name in (self.embeddings, self.reranker) if name and not name.startswith(HOSTED)]
        if self._local:
            require_extra("adapt", "Unlike rag=bm25 and rag=openai, retrieval with local models")
        self._reranker = Reranker(self.reranker) if self.reranker else None
        self._read: Reading | None = None
        self._web: Web | None = None
        if self.source in SERVICES:
            require(self.path is None, f"rag.source={self.source} reads no rag.path. For a file, use rag.source=saved.")
            settings = self.web | {"_target_": "harness.web.recorded.Web"}
            self._web = instantiate(settings, "rag.web", {"service": self.source, "where": "rag.web"})

    def check(self, lesson: RemedyInput) -> None:
        for kind in dict.fromkeys(question.kind for question in lesson.questions):
            require(
                "passages" in lesson.run.config["wording"].get(kind, {}),
                f"RAG needs the key `passages` in wording.{kind}. Copy it from conf/wording/newterm.yaml.",
            )
        if self._web:
            self._web.check(queries_of(lesson))
        else:
            self._tracks(self._reading(lesson), lesson.questions)
        self._check_models(lesson)

    def adapt(self, lesson: RemedyInput) -> Outcome:
        run, questions, reading = lesson.run, lesson.questions, self._reading(lesson)
        cached, tracks = lesson.ctx.cached, self._tracks(reading, questions)
        started = monotonic() + cached.seconds_saved  # on this clock, reused work takes as long as it first did
        ranker = self._ranker(lesson, reading.corpus)
        # A search that is only reported is no part of the remedy's cost.
        found: dict[str, list[list[Passage]]] = {track: ranker.bests(questions, track) for track in self._shown()}
        seconds = monotonic() + cached.seconds_saved - started
        seconds += reading.seconds_for(queries_of(lesson, self._shown()))
        found = {track: found.get(track) or ranker.bests(questions, track) for track in tracks}
        if self.show == "both":
            found["both"] = [self._in_turns(*lists) for lists in zip(*found.values(), strict=True)]

        path = output_folder(run) / PASSAGES_FILE
        named = {SHOWN: found[self.show]} | {f"by_{track}": found[track] for track in TRACKS if track in found}
        rows = ((q.term, q.text, {name: lists[n] for name, lists in named.items()}) for n, q in enumerate(questions))
        write_passages(path, rows)
        searches = {name: list(zip(questions, lists, strict=True)) for name, lists in found.items()}
        report_quality(run, reading.corpus, searches, self._scorer(), self.top)
        run.metrics |= {"rag/passages": len(reading.corpus.passages), "rag/quoting": len(ranker.quoting)}
        run.notes += reading.notes + self._cautions(questions, ranker, [t for t in TRACKS if t not in found])
        return Outcome(
            treatments=[Treatment(prompt=_PROMPT | {"name": "RAG", "passages": str(path)})],
            controls={"NAMED": Treatment(prompt=_PROMPT | {"name": "NAMED", "passages": None})},
            seconds=seconds,
        )

    def _shown(self) -> list[Track]:
        return [track for track in TRACKS if self.show in (track, "both")]

    def _reading(self, lesson: RemedyInput) -> Reading:
        if self._web:
            return search_web(self._web, lesson, self.chunk_tokens)
        self._read = self._read or read_source(self.source, self.path, lesson, self.chunk_tokens)
        return self._read

    def _check_models(self, lesson: RemedyInput) -> None:
        hosted = (self.embeddings or "").startswith(HOSTED)
        require(
            not hosted or lesson.run.config["budget"]["cost"] is None or self.embedding_price is not None,
            "budget.cost needs rag.embedding_price, per million tokens. Take it from your provider's price list.",
        )
        if self.embeddings:
            embedding_version(self.embeddings)
        if self._reranker:
            self._reranker.check()

    def _tracks(self, reading: Reading, questions: Sequence[Question]) -> list[Track]:
        """Those that the source has every search for. A search that was never made is not one without hits."""
        made, tracks = reading.corpus.found_by, []
        for track in TRACKS:
            queries = dict.fromkeys(query_key(query_of(question, track)) for question in questions)
            if made is None or not (missing := [query for query in queries if query not in made]):
                tracks.append(track)
                continue
            require(
                track not in self._shown(),
                f"rag.path lacks {len(missing)} of the {len(queries)} searches by {track}, such as {missing[0]!r}.\n"
                "Add them (a row with only a query is a search without hits), or change rag.show or task.terms.",
            )
        return tracks

    def _ranker(self, lesson: RemedyInput, corpus: Corpus) -> Ranker:
        asked = list(dict.fromkeys(question.text for question in lesson.questions))
        of_passages, of_questions = None, {}
        if self.embeddings and corpus.passages:
            texts = [*(passage.titled for passage in corpus.passages), *asked]
            rows = vectors(lesson.ctx, self.embeddings, texts, self.embedding_price)
            of_passages, of_questions = rows[: -len(asked)], dict(zip(asked, rows[-len(asked) :], strict=True))
        return Ranker(
            corpus=corpus,
            bm25=self.bm25,
            match_stop_words=self.match_stop_words,
            passage_vectors=of_passages,
            question_vectors=of_questions,
            reranker=self._reranker,
            candidates=self.candidates,
            top=self.top,
            cached=lesson.ctx.cached,
        )

    def _in_turns(self, *lists: Sequence[Passage]) -> list[Passage]:
        turns = (passage for turn in zip_longest(*lists) for passage in turn if passage)
        return list({passage.titled: passage for passage in turns}.values())[: self.top]

    def _scorer(self) -> Scorer:
        return "relevance" if self.reranker else "cosine" if self.embeddings else "bm25"

    def _cautions(self, questions: Sequence[Question], ranker: Ranker, unsearched: Sequence[Track]) -> list[str]:
        notes = [f"rag.path lacks some searches by {track}, so those figures are withheld." for track in unsearched]
        if ranker.quoting:
            notes.append(f"{len(ranker.quoting)} passages quote a question, and were kept out of its prompt.")
        foreign = sum(not regex.search(r"\p{Latin}+ \p{Latin}+", question.text) for question in questions)
        if foreign and (doubtful := [name for name in self._local if "multilingual" not in name]):
            notes.append(
                f"{foreign} questions are not in Latin script. "
                f"Unless {' and '.join(doubtful)} can read them, use rag=multilingual."
            )
        return notes
