"""Reading a source of passages: a glossary, documents, saved searches or the web."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Literal

from harness import paths
from harness.adapt.remedy import Question, RemedyInput
from harness.adapt.retrieval.corpus import Corpus, of_documents, of_glossaries, of_searches
from harness.adapt.retrieval.ranking import TRACKS, Track, query_of
from harness.adapt.retrieval.saved import query_key, read_searches, write_searches
from harness.data.documents import read_documents
from harness.data.glossary import glossary_file, read_glossary
from harness.errors import require
from harness.prompts.retrieved import Passage
from harness.records import Run
from harness.web.recorded import Search, Web

SourceName = Literal["glossary", "documents", "saved", "searxng", "brave"]
SEARCHES_FILE = "searches.jsonl"


@dataclass
class Reading:
    corpus: Corpus
    notes: list[str]
    seconds: float = 0.0  # that reading took
    search_seconds: dict[str, float] = field(default_factory=dict)  # by query, when the search was really made

    def seconds_for(self, queries: Sequence[str]) -> float:
        return self.seconds + sum(self.search_seconds.get(query, 0) for query in queries)


def tracks_of(questions: Sequence[Question]) -> Sequence[Track]:
    return TRACKS if all(question.term for question in questions) else ("question",)


def queries_of(lesson: RemedyInput, tracks: Sequence[Track] = TRACKS) -> list[str]:
    tracks = [track for track in tracks if track in tracks_of(lesson.questions)]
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
        notes += _search_notes(searches)
    return Reading(corpus, notes, monotonic() - start)


def search_web(web: Web, lesson: RemedyInput, chunk_tokens: int) -> Reading:
    searches = web.searches(queries_of(lesson))
    write_searches(output_folder(lesson.run) / SEARCHES_FILE, searches)
    notes = _search_notes(searches, " See rag.web.refresh=failed, and the limits under rag.web.")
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


def _search_notes(searches: Sequence[Search], fix: str = "") -> list[str]:
    notes = []
    if days := sorted({search.date[:10] for search in searches if search.date}):
        notes.append(f"RAG's {len(searches)} searches date from {' to '.join(dict.fromkeys([days[0], days[-1]]))}.")
    hits = [hit for search in searches for hit in search.hits]
    if failures := Counter(hit.failure for hit in hits if hit.failure):
        notes.append(
            f"{failures.total()} of {len(hits)} pages could not be fetched, and their snippets stand in. "
            f"The most common cause: {failures.most_common(1)[0][0]}.{fix}"
        )
    return notes
