"""The recipe: rank the candidates, find each one's passages, draft its meaning, and write glossary.csv."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import shorten

from pydantic import PositiveInt

from harness import paths
from harness.data.documents import NAMES_SHOWN
from harness.data.glossary.entries import Entry as Listed
from harness.data.glossary.senses import with_aliases
from harness.data.replies import final_answer, last_object, tidy
from harness.data.spreadsheet import write_csv
from harness.data.terms import spellings
from harness.errors import require
from harness.mine.candidates import Candidate, Counts, general_rate, key_of, phrases_in
from harness.mine.definitions import defined_in, long_forms, sentences_in
from harness.mine.glossaries import glossary_entries
from harness.mine.passages import CODE, Paragraph, Prose, read_pages
from harness.progress import progress
from harness.records import Request, Status
from harness.report import Report, Table
from harness.results.figures import counted, prose
from harness.results.present import present
from harness.runs.context import Context
from harness.runs.first_pass import estimate_requests, plan_table
from harness.templating import render

GLOSSARY = "glossary.csv"
COLUMNS = ("term", "meaning", "status", "source", "evidence", "kind", "spellings", "uses", "documents")
_SHORTEST_PASSAGE, _LONGEST_PASSAGE = 30, 600  # characters
_ROWS_PRINTED = 15
_RARE = 3e-8  # in English at large

Passage = tuple[str, str]  # a sentence, and its file


@dataclass
class Entry:
    candidate: Candidate
    long_form: str
    spellings: Counter[str] = field(default_factory=Counter)
    defining: list[Passage] = field(default_factory=list)
    using: list[Passage] = field(default_factory=list)
    meaning: str = ""
    drafted_by: str = ""
    listed_as: str = ""  # its names in a glossary that the documents hold
    evidence: Passage = ("", "")

    @property
    def term(self) -> str:
        """Its commonest spelling in the singular, unless the text hardly has one, as with "pandas".

        A capital that only opens a sentence does not count.
        """
        if self.listed_as:
            return self.listed_as
        key, common = self.candidate.key, self.spellings.most_common()
        singular = [
            name for name, uses in common if name.lower().replace("-", " ") == key and uses >= common[0][1] / 20
        ]
        best = next(iter(singular), common[0][0] if common else key)
        is_a_name = self.spellings[best] > 4 * self.spellings[best.lower()]
        return best.lower() if best[1:].islower() and not is_a_name else best

    @property
    def kind(self) -> str:
        if self.long_form or self.term.isupper():
            return "acronym"
        if " " in self.candidate.key:
            return "phrase"
        return "coined word" if general_rate(self.candidate.key) < _RARE else "ordinary word"

    def row(self) -> list[object]:
        status = f"draft by {self.drafted_by}" if self.meaning else "no meaning yet"
        status = "from a glossary" if self.listed_as else status
        others = [spelling for spelling, _ in self.spellings.most_common(5) if spelling.lower() != self.term.lower()]
        sentence, source = self.evidence if self.meaning else next(iter(self.using), ("", ""))
        written = "; ".join(filter(None, [self.long_form, *others]))
        return [
            self.term,
            self.meaning,
            status,
            source,
            sentence,
            self.kind,
            written,
            self.candidate.uses,
            self.candidate.documents,
        ]


def mine(ctx: Context, terms: PositiveInt, passages: PositiveInt, prompt: str) -> None:
    run, data = ctx.run, require(ctx.settings.data, "Name a folder of documents with data=FOLDER.")
    prose_read, listed = Prose(paths.shown(place := paths.user_path(data))), []
    for page in read_pages(place, run.notes):
        prose_read.add(page)
        listed += glossary_entries(page, run.notes)
    counts = Counts(paragraphs := prose_read.paragraphs(run.notes))
    known = _from_glossaries(listed, counts, run.notes)
    names = {key_of(name) for entry in known for name in spellings(entry.term)}
    entries = known + gathered(
        [found for found in counts.ranked() if found.key not in names][:terms], counts, paragraphs, passages
    )
    require(entries, f"No term was found in the {counted(counts.words, 'word')} of {data}. Mining needs English prose.")
    if ctx.settings.teacher:
        _ask_the_teacher(ctx, [entry for entry in entries if entry.defining or entry.using], passages, prompt)
    write_csv(path := run.output(GLOSSARY), [COLUMNS, *(entry.row() for entry in entries)])
    drafted = sum(bool(entry.meaning) for entry in entries)
    run.data = data
    run.metrics |= {"terms": len(entries), "drafted": drafted, "documents": counts.sources, "words": counts.words}
    finding = [
        f"{counted(len(entries), 'candidate term')} from {counted(counts.sources, 'document')}, "
        f"{drafted:,} of them with a draft meaning.",
        "Delete the rows that are not your terms, and correct the drafts. Later steps skip a row that has no meaning.",
    ]
    rows = [[entry.term, entry.kind, entry.meaning, f"{entry.candidate.uses:,}"] for entry in entries]
    run.report += Report(
        finding=finding,
        tables=[Table("Candidates, the best first", ["term", "kind", "draft meaning", "uses"], rows, text_columns=3)],
    )
    first = [[term[:28], shorten(meaning, 68, placeholder="…")] for term, _, meaning, _ in rows[:_ROWS_PRINTED]]
    next_step = f"Then: python -m harness recipe=glossary {shlex.quote(f'data={paths.shown(path)}')} model=MODEL"
    plan = plan_table(run.plan.items()) if run.plan else ""
    present(
        run,
        printout=[
            Table("The best candidates", ["term", "draft meaning"], first, text_columns=2),
            plan,
            prose(*run.notes, *finding),
            next_step,
        ],
    )


def _from_glossaries(listed: Sequence[Listed], counts: Counts, notes: list[str]) -> list[Entry]:
    distinct = {(with_aliases(entry), entry.meaning): entry.file for entry in listed}
    notes += [
        f"{counted(count, 'meaning')} came from the glossary in {source}."
        for source, count in Counter(distinct.values()).most_common(NAMES_SHOWN)
    ]
    return [
        Entry(
            counts.candidate(key_of(next(iter(spellings(term)), term))),
            "",
            meaning=meaning,
            listed_as=term,
            evidence=("", source),
        )
        for (term, meaning), source in distinct.items()
    ]


def gathered(best: Sequence[Candidate], counts: Counts, paragraphs: Sequence[Paragraph], passages: int) -> list[Entry]:
    """The candidates, each with its spellings and passages, and with the meaning that a document gives."""
    entries = {
        found.key: Entry(
            found, next((long for long, _ in counts.long_forms.get(found.key, Counter()).most_common(1)), "")
        )
        for found in best
    }
    for paragraph in progress("finding passages", len(paragraphs), iterable=paragraphs, unit="paragraph"):
        for sentence in () if paragraph.is_heading else sentences_in(paragraph.text):
            _note_uses(entries, sentence, paragraph.source, passages)
    for entry in entries.values():
        spelt_out = [passage for passage in entry.defining if entry.long_form and entry.long_form in passage[0]]
        # A sentence that opens with the term is likelier to be about it.
        entry.defining.sort(key=lambda passage: passage[0].lower().find(entry.candidate.key.split()[0]))
        if quoted := next(iter(spelt_out or entry.defining), None):
            entry.meaning, entry.drafted_by, entry.evidence = (
                entry.long_form if spelt_out else quoted[0],
                "quotation",
                quoted,
            )
    return list(entries.values())


def _note_uses(entries: dict[str, Entry], sentence: str, source: str, most: int) -> None:
    used = set()
    for key, words, _, _ in phrases_in(sentence):
        if key in entries:
            entries[key].spellings[" ".join(words).replace(CODE, "")] += 1
            used.add(key)
    if not (used and _SHORTEST_PASSAGE <= len(sentence) <= _LONGEST_PASSAGE):
        return
    passage = sentence.replace(CODE, ""), source
    defined = {key_of(term) for term, _ in (*defined_in(sentence), *long_forms(sentence))}
    for key in used:
        kept = entries[key].defining if key in defined else entries[key].using
        if len(kept) < most and (key in defined or all(source != other for _, other in kept[-2:-1])):
            kept.append(passage)


def _ask_the_teacher(ctx: Context, entries: Sequence[Entry], most: int, prompt: str) -> None:
    """The teacher has to name the passage that its meaning rests on. If it finds none, the row is left to a person."""
    shown = [[*entry.defining, *entry.using][:most] for entry in entries]
    requests = [
        Request.of(render(prompt, term=entry.term, passages=[text for text, _ in evidence]), item_id=entry.term)
        for entry, evidence in zip(entries, shown, strict=True)
    ]
    if ctx.settings.dry_run:
        estimate_requests(ctx.run, ctx.config, "teacher", requests)
        ctx.run.notes.append("Nothing was called, so the drafts are only those that the documents give.")
        return
    unread = 0
    for entry, evidence, reply in zip(entries, shown, ctx.ask("teacher", requests, "drafting meanings"), strict=True):
        said = (last_object(final_answer(reply.text)) if reply.status is Status.OK else None) or {}
        meaning, number = said.get("meaning", False), said.get("passage")
        if isinstance(meaning, str) and meaning.strip() and type(number) is int and 1 <= number <= len(evidence):
            entry.meaning, entry.drafted_by, entry.evidence = (
                tidy(meaning),
                ctx.settings.axes["teacher"],
                evidence[number - 1],
            )
        elif meaning is None:
            entry.meaning = ""
        else:
            unread += 1
    ctx.run.metrics["unreadable_drafts"] = unread
    ctx.run.notes += [
        f"The teacher's reply could not be read for {counted(unread, 'term')}. See teacher.max_tokens."
    ] * bool(unread)
