"""The ways in which a page lays out a glossary. Each gives a reading of the page, and none looks at the others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, dropwhile, groupby, takewhile
from pathlib import PurePath

from harness.data.glossary.entries import Entry, entries_of, names_in
from harness.data.glossary.lines import split_entry
from harness.data.glossary.nested import front_matter
from harness.data.glossary.roles import SHORT_FORMS, Roles
from harness.data.pages import Block, Page, Span, text_of
from harness.data.tables import Record, Table, column_key
from harness.errors import UserError, require

_LONGEST_TERM = 8  # words, where nothing but a colon or a dash says that a line is an entry
_NAMES_A_GLOSSARY = re.compile(
    r"(?i)glossar|terminology|vocabulary|jargon|\b(?:abbreviations|acronyms|definitions|terms|words)$"
)
_NO_TERM = re.compile(r"(?i)(?:an?|the|what|why|how|who|when|where) .*|.*\?")
_AFTER_THE_TERM = re.compile(r"\s*(\([^()]*\))?\s*(?:[:：=–—.]|--?)?\s*")


@dataclass
class Reading:
    entries: list[Entry] = field(default_factory=list)
    used: set[Block] = field(default_factory=set)  # the passages that they came from
    notes: list[str] = field(default_factory=list)


def passages(page: Page) -> Iterator[Block]:
    """What a reading either uses or skips."""
    for block in page.blocks:
        yield from block.children if block.kind == "list" else [block] * (block.kind != "heading")


def plausible(entries: Sequence[Entry], roles: Roles) -> set[str]:
    """The terms that are no labels, questions or openings of a sentence. If those prevail, there are none."""
    # A label comes again with other things between, while a term's senses follow one another.
    places = Counter(term for (_, term), _ in groupby(entries, lambda entry: (entry.file, entry.term)))
    terms = {
        term
        for term, times in places.items()
        if times == 1
        and 0 < len(term.split()) <= _LONGEST_TERM
        and not (roles.is_field(term) or _NO_TERM.fullmatch(term) or _NAMES_A_GLOSSARY.search(term))
    }
    return terms if 2 * len(terms) > len(places) else set()


def sections(blocks: Sequence[Block]) -> Iterator[tuple[Block, Sequence[Block]]]:
    """Each heading with all that stands under it, subsections too."""
    for start, heading in enumerate(blocks, 1):
        if heading.kind == "heading":
            ends = (at for at in range(start, len(blocks)) if 0 < blocks[at].level <= heading.level)
            yield heading, blocks[start : next(ends, None)]


@dataclass
class Layouts:
    page: Page
    roles: Roles

    def declared(self) -> Reading:
        """Sphinx's glossaries, in their source or as HTML."""
        lists = [inner for block in self.page.blocks for inner in block.walk() if inner.is_glossary]
        return Reading([entry for block in lists for entry in self._definitions(block)])

    def lists(self) -> Reading:
        """Tables, definition lists, other lists, and paragraphs that open with a bold term."""
        reading = self._paragraphs(bold_only=True)
        for block in passages(self.page):
            entries = self._table(block, reading.notes) if block.kind == "table" else []
            entries += self._definitions(block) if block.kind == "definitions" else ()
            entries += self._item(block) if block.kind == "item" else ()
            reading.entries += entries
            reading.used |= {block} if entries else set()
        reading.entries.sort(key=lambda entry: entry.line)
        return reading

    def lines(self) -> Reading:
        return self._paragraphs(bold_only=False)

    def headings(self, taken: set[Block]) -> Reading:
        """The text under each heading, at the level that has the most terms. `taken` holds other terms' entries."""
        levels = defaultdict[int, Reading](Reading)
        headings = [block for block in self.page.blocks if block.kind == "heading"]
        repeats, at_level = Counter(block.text for block in headings), Counter(block.level for block in headings)
        letters = sum(len(text) == 1 for text in repeats)  # of the alphabet, if there are several
        for heading, section in sections(self.page.blocks):
            term = heading.text
            is_part = repeats[term] > 1 and self.roles.is_field(term)  # as "Example" under each term
            is_title = at_level[heading.level] == 1 and _NAMES_A_GLOSSARY.search(term)
            if is_part or is_title or (len(term) == 1 and letters > 1):
                continue
            if (entry := self._section(heading.line, term, section, taken, whole=True)).meaning:
                levels[heading.level].entries.append(entry)
                levels[heading.level].used.update(inner for block in section for inner in block.walk())
        deepest_first = (levels[level] for level in sorted(levels, reverse=True))
        return max(deepest_first, key=lambda found: len(plausible(found.entries, self.roles)), default=Reading())

    def titles(self) -> Reading:
        """The whole page is one term's, and its first paragraph is the meaning."""
        fields, blocks = front_matter(self.page), self.page.blocks
        opening = blocks[0].text if blocks and blocks[0].kind == "heading" and blocks[0].level == 1 else ""
        named = (value for key, value in fields.items() if key == "title" or self.roles.of(key) == "term")
        path = PurePath(self.page.name)
        stem = path.parent.name if path.stem == "index" else path.stem
        term = str(next(named, "") or opening or re.sub("[-_]", " ", stem))
        prose = list(dropwhile(lambda block: block.kind in ("heading", "code"), blocks))
        entry = self._section(1, term, prose, set(), whole=False)
        for key, value in fields.items():
            if self.roles.of(key) != "meaning":
                self._note(entry, key, value)
            elif not entry.meaning and isinstance(value, str):
                entry.meaning = value
        entry.aliases = [name for name in entry.aliases if not name.startswith("/")]  # Hugo's are addresses
        return Reading([entry], set(passages(self.page))) if entry.meaning and len(term) > 1 else Reading()

    def _entry(self, line: int, term: str, meaning: str) -> Entry:
        return Entry(self.page.name, line, term, meaning)

    def _section(self, line: int, term: str, section: Sequence[Block], taken: set[Block], whole: bool) -> Entry:
        """A term with the text below it, or with its first paragraph. What follows a label is no part of that."""
        entry, texts, label = self._entry(line, term, ""), list[str](), ""
        for block in section:
            if block.kind == "heading":
                label = block.text
            elif label:  # a subheading, or a label on a line of its own
                self._note(entry, label, block.text)
                label = label if block.kind == "code" else "further text"
            elif block.kind in ("paragraph", "list"):
                is_wanted = whole or not texts or texts[-1].endswith(":")  # a colon leads on to the next block
                for part in block.children if block.kind == "list" else [block]:
                    text, labelled = self._without_labels(part, part in taken)
                    texts += [text] * bool(text and is_wanted)
                    for name, value in labelled:
                        self._note(entry, name, value)
                        label = "" if value else name
        entry.meaning = entry.meaning or " ".join(texts)
        return entry

    def _without_labels(self, block: Block, is_taken: bool) -> tuple[str, list[tuple[str, str]]]:
        """Its text up to the first line such as "**Example**: a blim", and the labelled lines from there on."""
        lines = _lines(block if block.kind == "paragraph" else next(iter(block.children), block))
        parts = [_split(spans, bold_only=True) for spans in lines]
        for place, labelled in enumerate(parts):
            if labelled and (is_taken or self.roles.is_field(labelled[0])):
                return " ".join(map(text_of, lines[:place])), list(filter(None, parts[place:]))
        return "" if is_taken else block.text, []

    def _note(self, entry: Entry, label: str, value: str | list[str]) -> None:
        role = "aliases" if column_key(label) in SHORT_FORMS else self.roles.of(label)
        if role in ("aliases", "avoid"):
            getattr(entry, role).extend(names_in(value))
        elif role in ("meaning", "type", "count") and isinstance(value, str) and not getattr(entry, role):
            setattr(entry, role, value)

    def _definitions(self, block: Block) -> Iterator[Entry]:
        """Terms that follow one another are names of one thing. Each definition after them is a sense."""
        terms: list[Block] = []
        for kind, group in groupby(block.children, lambda child: child.kind):
            members = list(group)
            terms = members if kind == "term" else terms
            filled = [definition for definition in members if definition.text] or members[:1]
            for definition in filled if kind == "definition" and terms else ():
                entry = self._section(terms[0].line, terms[0].text.removesuffix(":"), definition.children, set(), False)
                entry.meaning = entry.meaning or definition.text
                entry.aliases[:0] = [term.text for term in terms[1:]]
                yield entry

    def _table(self, block: Block, notes: list[str]) -> list[Entry]:
        """Two columns are a term and its meaning, whatever they are called."""
        rows = [row for row in block.children if row.kind == "row" and row.text]
        for line in set(self.page.overfull_rows).intersection(row.line for row in rows):
            raise UserError(
                f"{self.page.name}, line {line} has more cells than its table's header. "
                "Write a bar inside a cell as \\|."
            )
        # A row whose cells all say the same is a title across the table.
        grid = [(row, cells) for row, cells in _grid(rows) if len(set(cells)) > 1]
        if not grid:
            return []
        first, names = grid[0]
        is_bold = all("bold" in span.marks for inner in first.walk() for span in inner.spans if span.text.strip())
        has_header = is_bold or self.roles.are_in(names)
        names = [name if name and has_header else str(place) for place, name in enumerate(names, 1)]
        records = [Record(row.line, dict(zip(names, cells, strict=False))) for row, cells in grid[has_header:]]
        table = Table(self.page.name, records, notes=notes)
        if self.roles.are_in(names) or not records:
            require(len(set(names)) == len(names), f"{self.page.name}, line {first.line}: a column is named twice.")
            return entries_of(table, self.roles)
        if len(names) != 2:
            notes.append(f"{table.where(records[0])}: a table with no columns term and meaning was skipped.")
            return []
        notes += [f"{table.where(records[0])}: '{names[0]}' was read as the term."] * has_header
        return entries_of(table, self.roles, {"term": names[:1], "meaning": names[1:]})

    def _item(self, item: Block) -> Iterator[Entry]:
        if not item.children or item.children[0].kind != "paragraph":
            return
        first, *rest = item.children
        term, meaning = _split(first.spans, bold_only=False) or (first.text.removesuffix(":"), "")
        inner = [child for block in rest if block.kind == "list" for child in block.children]
        if meaning:
            entry = self._section(item.line, term, rest, set(), whole=True)
            entry.meaning = f"{meaning} {entry.meaning}".strip()
            yield entry
        elif len(term.split()) <= _LONGEST_TERM:
            # What stands below is the term's fields, the terms of a section, or this term's meanings.
            below = [entry for child in inner for entry in self._item(child)]
            bold = any("bold" in span.marks for child in inner for block in child.walk() for span in block.spans)
            if any(self.roles.of(entry.term) == "meaning" for entry in below):
                entry = self._entry(item.line, term, "")
                for labelled in below:
                    self._note(entry, labelled.term, labelled.meaning)
                yield entry
            elif below and len(below) >= len(inner) and (bold or len(inner) > 1):
                yield from below
            else:
                yield from (self._entry(item.line, term, block.text) for block in inner or rest if block.text)

    def _paragraphs(self, bold_only: bool) -> Reading:
        """A line that opens no entry goes on with the one before it, and so does a label that recurs."""
        reading, paragraphs = Reading(), [block for block in self.page.blocks if block.kind == "paragraph"]
        parts = {block: [(spans, _split(spans, bold_only)) for spans in _lines(block)] for block in paragraphs}
        openings = (split[0] for lines in parts.values() for _, split in lines if split)
        runs = Counter(name for name, _ in groupby(openings))
        labels = {name for name, times in runs.items() if times > 1 and self.roles.is_field(name)}
        found: list[tuple[Entry, set[Block]]] = []
        current = None  # the entry that the next line may belong to
        for block in self.page.blocks:
            # A term alone on its line is defined by the paragraph after it.
            goes_on = bool(current and not current.meaning and block in parts)
            for number, (spans, split) in enumerate(parts.get(block, ()), block.line):
                if split and split[0] in labels:
                    goes_on = False
                    self._note(current or self._entry(0, "", ""), *split)
                elif split and not (current and goes_on and not current.meaning and not _split(spans, bold_only=True)):
                    found.append((current := self._entry(number, *split), set()))
                    goes_on = True
                elif current and goes_on:
                    current.meaning = f"{current.meaning} {text_of(spans)}".strip()
                else:
                    continue
                if current:
                    found[-1][1].add(block)
            current = current if block in parts else None
        for entry, blocks in found:
            reading.entries += [entry] * bool(entry.meaning)
            reading.used |= blocks if entry.meaning else set()
        return reading


def _grid(rows: Sequence[Block]) -> Iterator[tuple[Block, list[str]]]:
    """The texts of each row. A merged cell counts in every place that it covers."""
    above: dict[int, tuple[int, str]] = {}  # column → the last row that a cell covers, and its text
    for number, row in enumerate(rows):
        texts = {column: text for column, (last, text) in above.items() if last >= number}
        free = (column for column in count() if column not in texts)
        for cell in (child for child in row.children if child.kind == "cell"):
            text = cell.text
            for _ in range(cell.extent[1]):
                texts[column := next(free)] = text
                above[column] = number + cell.extent[0] - 1, text
        yield row, [texts.get(column, "") for column in range(max(texts, default=-1) + 1)]


def _lines(paragraph: Block) -> list[list[Span]]:
    return [list(spans) for is_break, spans in groupby(paragraph.spans, lambda span: span.text == "\n") if not is_break]


def _split(spans: Sequence[Span], bold_only: bool) -> tuple[str, str] | None:
    """The term that opens these spans, and the rest."""
    spans = list(dropwhile(lambda span: not span.text.strip(), spans))
    if bold := list(takewhile(lambda span: "bold" in span.marks, spans)):
        term, rest = text_of(bold).rstrip(":："), text_of(spans[len(bold) :])
        gap = _AFTER_THE_TERM.match(rest)
        if gap and gap[0].strip()[-1:] not in ("", ")"):
            return " ".join(filter(None, [term, gap[1]])), rest[gap.end() :]
        if not re.match(r"[/,] ", rest):  # which would go on to another spelling
            return term, rest
    elif bold_only:
        return None
    parts = split_entry(text_of(spans))
    return (parts[0], parts[1]) if len(parts) == 2 and 0 < len(parts[0].split()) <= _LONGEST_TERM else None
