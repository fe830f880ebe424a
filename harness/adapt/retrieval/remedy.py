"""Retrieval as a remedy: find passages for each question, and evaluate with a prompt that shows them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from time import monotonic
from typing import Any, Literal

import regex
from pydantic import PositiveInt

from harness.adapt.remedy import Outcome, Question, Remedy, RemedyInput, Treatment, deploy_folder
from harness.adapt.retrieval.corpus import SMALLEST_CHUNK, Corpus, tokens
from harness.adapt.retrieval.deploy import DEPLOYED_SETTINGS, deploy
from harness.adapt.retrieval.quality import Scorer, report_quality
from harness.adapt.retrieval.ranking import TRACKS, Ranker, Reranker, Track, query_of, vectors
from harness.adapt.retrieval.saved import query_key
from harness.adapt.retrieval.sources import (
    Reading,
    SourceName,
    output_folder,
    queries_of,
    read_source,
    search_web,
    tracks_of,
)
from harness.errors import require, require_extra
from harness.models.embeddings import HOSTED, TEXTS_PER_CALL, embedding_version
from harness.money import Prices
from harness.prompts.retrieved import SHOWN, Layout, Passage, passages_template, wording_key, write_passages
from harness.serial import seeded
from harness.settings import instantiate
from harness.web.recorded import Web
from harness.web.search import SERVICES

PASSAGES_FILE = "passages.jsonl"
_PASSAGES_OF_TEXT = 5
_PROMPT = {"_target_": "harness.prompts.retrieved.RetrievedPrompt", "meaning": "none"}


@dataclass(kw_only=True)
class Retrieval(Remedy):
    name = "RAG"
    shows_meanings = True

    source: SourceName
    path: str | list[str] | None
    chunk_tokens: int
    bm25: bool
    match_stop_words: bool
    embeddings: str | None
    embedding_price: float | None
    reranker: str | None
    candidates: int
    top: PositiveInt | None
    show: Literal["question", "term", "both"]
    web: dict[str, Any]
    layout: Layout | None = None

    def __post_init__(self) -> None:
        # One glossary entry holds a whole meaning, and more only distract. In free text it may lie in any passage.
        is_glossary = self.source == "glossary"
        self._top: int = self.top or (len(self._shown()) if is_glossary else _PASSAGES_OF_TEXT)
        self._layout: Layout = self.layout or ("meanings" if is_glossary else "list")
        require(self.bm25 or self.embeddings, "Retrieval needs rag.bm25=true, or a model in rag.embeddings.")
        require(not self.reranker or self.candidates >= self._top, "rag.candidates cannot be below rag.top.")
        require(self.chunk_tokens >= SMALLEST_CHUNK, f"rag.chunk_tokens must be at least {SMALLEST_CHUNK}.")
        require(self._layout == "list" or self.source == "glossary", "rag.layout=meanings needs rag.source=glossary.")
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
                (key := wording_key(self._layout)) in lesson.run.settings.wording.get(kind, {}),
                f"RAG needs the key `{key}` in wording.{kind}. Copy it from conf/wording/newterm.yaml.",
            )
        require(lesson.names_terms or self.show == "question", "These questions name no term. Leave out rag.show.")
        if self._web:
            self._web.check(queries_of(lesson))
        else:
            self._tracks(self._reading(lesson), lesson.questions)
        self._check_models(lesson)

    def rehearse(self, lesson: RemedyInput) -> Outcome:
        """Any passages stand in for those that would be found, since only their length matters."""
        run, asked = lesson.run, [question.text for question in lesson.questions]
        if self._web:
            run.notes.append(f"RAG would search the web up to {len(queries_of(lesson)):,} times, which is not counted.")
            passages = [Passage(text="text" * self.chunk_tokens)] * self._top
        else:
            passages = list(self._reading(lesson).corpus.passages)
        if (self.embeddings or "").startswith(HOSTED):
            texts = [*asked, *(passage.titled for passage in passages)]
            plan: dict[str, float] = {"calls": math.ceil(len(texts) / TEXTS_PER_CALL), "stored": 0}
            plan |= {"input_tokens": sum(map(tokens, texts)), "most_output_tokens": 0}
            if self.embedding_price is not None:
                cost = Prices(input=self.embedding_price, output=0).cost(plan["input_tokens"], 0)
                plan |= {"cost_low": cost, "cost_high": cost}
            run.plan = {"rag": plan}
        draw, path = seeded("stand-ins"), output_folder(run) / PASSAGES_FILE
        shown = min(self._top, len(passages))
        write_passages(path, ((q.term, q.text, {SHOWN: draw.sample(passages, shown)}) for q in lesson.questions))
        return self._outcome(lesson, path, 0)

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
        report_quality(run, reading.corpus, searches, self._scorer(), self._top)
        run.metrics |= {"rag/passages": len(reading.corpus.passages), "rag/quoting": len(ranker.quoting)}
        run.notes += reading.notes + self._warnings(
            questions, ranker, [t for t in tracks_of(questions) if t not in found]
        )
        return replace(self._outcome(lesson, path, seconds), usage=self._deployed(lesson, reading.corpus))

    def _outcome(self, lesson: RemedyInput, passages: Path, seconds: float) -> Outcome:
        """NAMED is the prompt without its passages, where that differs from BASE."""
        layout = {} if self._layout == "list" else {"layout": self._layout}
        named = {"NAMED": Treatment(prompt=_PROMPT | {"name": "NAMED", "passages": None})}
        return Outcome(
            treatments=[Treatment(prompt=_PROMPT | {"name": "RAG", "passages": str(passages)} | layout)],
            controls=named if lesson.names_terms and self._layout == "list" else {},
            seconds=seconds,
        )

    def _deployed(self, lesson: RemedyInput, corpus: Corpus) -> str:
        if corpus.found_by is not None or self.show != "question":
            lesson.run.notes.append("RAG leaves nothing to deploy, as it searched the web or by a question's own term.")
            return ""
        config = lesson.ctx.config
        at = "question" if self._layout == "list" else config["prompt"]["meaning_at"]
        template = passages_template(config["wording"][lesson.questions[0].kind], self._layout)
        settings = {name: getattr(self, name) for name in DEPLOYED_SETTINGS} | {"top": self._top, "at": at}
        return deploy(deploy_folder(lesson.run, self.name), corpus, template, settings)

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
            not hosted or lesson.run.settings.budget.cost is None or self.embedding_price is not None,
            "budget.cost needs rag.embedding_price, per million tokens. Take it from your provider's price list.",
        )
        if self.embeddings:
            embedding_version(self.embeddings)
        if self._reranker:
            self._reranker.check()

    def _tracks(self, reading: Reading, questions: Sequence[Question]) -> list[Track]:
        """Those that the source has every search for. A search that was never made is not one without hits."""
        made, tracks = reading.corpus.found_by, []
        for track in tracks_of(questions):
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
            top=self._top,
            cached=lesson.ctx.cached,
        )

    def _in_turns(self, *lists: Sequence[Passage]) -> list[Passage]:
        turns = (passage for turn in zip_longest(*lists) for passage in turn if passage)
        return list({passage.titled: passage for passage in turns}.values())[: self._top]

    def _scorer(self) -> Scorer:
        return "relevance" if self.reranker else "cosine" if self.embeddings else "bm25"

    def _warnings(self, questions: Sequence[Question], ranker: Ranker, unsearched: Sequence[Track]) -> list[str]:
        notes = [f"rag.path lacks some searches by {track}, so those figures are withheld." for track in unsearched]
        if ranker.quoting:
            notes.append(f"{len(ranker.quoting)} passages quote a question, and were kept out of its prompt.")
        foreign = sum(not regex.search(r"\p{Latin}+ \p{Latin}+", question.text) for question in questions)
        if foreign and (english_only := [name for name in self._local if "multilingual" not in name]):
            notes.append(
                f"{foreign} questions are not in Latin script. "
                f"Unless {' and '.join(english_only)} can read them, use rag=multilingual."
            )
        return notes
