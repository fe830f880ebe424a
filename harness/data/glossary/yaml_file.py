"""A glossary in YAML. Every value is text, so that the term NO is not false."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from harness.data.glossary.lines import entry
from harness.data.glossary.markup import inline_text
from harness.data.tables import Record, Table, column_key
from harness.errors import UserError, require

MAX_NESTING = 8
_MOST_FIELDS = 8  # of one term. More are a section's terms, of which one happens to be "definition"
_TAG_OR_ANCHOR = re.compile(r"(?:&|!(?!!))\S*")
_HASHTAG = re.compile(r" #[^\s#].*")
_CODES = {
    **{"afrikaans": "af", "amharic": "am", "arabic": "ar", "bengali": "bn", "chinese": "zh", "dutch": "nl"},
    **{"english": "en", "french": "fr", "german": "de", "greek": "el", "hebrew": "he", "hindi": "hi", "italian": "it"},
    **{"japanese": "ja", "korean": "ko", "polish": "pl", "portuguese": "pt", "russian": "ru", "spanish": "es"},
    **{"swahili": "sw", "turkish": "tr", "ukrainian": "uk"},
}


@dataclass
class YamlReader:
    table: Table
    terms: Collection[str]  # the keys of the names that a term's field may have
    meanings: Collection[str]
    language: str | None
    _source: str = ""
    _seen: set[int] = field(default_factory=set)

    def read(self, text: str) -> list[Record]:
        self._source = text
        try:
            documents = list(yaml.compose_all(text, yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError) as error:
            raise UserError(f"{self.table.name} is not valid YAML: {error}") from error
        return self._in_one_language([found for document in documents for found in self._entries(document, "", 0)])

    def _entries(self, node: Node, key: str, depth: int) -> Iterator[Record]:
        """`key` is what the node stands under: a term, or the name of a section or of a language."""
        line = node.start_mark.line + 1
        if isinstance(node, ScalarNode):
            require(key, f"{self.table.name}, line {line}: expected `term: meaning`, not {node.value[:60]!r}.")
            self._check_whole(node)
            yield entry(line, key, _text(node))
            return
        require(depth < MAX_NESTING, f"{self.table.name}, line {line}, is nested more than {MAX_NESTING} deep.")
        if id(node) in self._seen:  # a few aliases of aliases would stand for billions of entries
            raise UserError(f"{self.table.name}: an alias repeats the list or mapping on line {line}. Write it out.")
        self._seen.add(id(node))
        if isinstance(node, SequenceNode):
            for child in node.value:
                yield from self._entries(child, key, depth + 1)
            return
        pairs = [(name.value, value) for name, value in node.value if isinstance(name, ScalarNode)]
        fields = {name: _text(value) for name, value in pairs if isinstance(value, ScalarNode)}
        for name, value in pairs:
            if name in fields and (column_key(name) in self.terms or column_key(name) in self.meanings):
                self._check_whole(value)
        lists = {
            name: [_text(child) for child in value.value if isinstance(child, ScalarNode)]
            for name, value in pairs
            if isinstance(value, SequenceNode) and column_key(name) not in (*self.terms, *self.meanings, "type")
        }
        keys = set(map(column_key, fields))
        is_entry = not keys.isdisjoint(self.terms) or ("def" in keys and key in _CODES.values())
        if not keys.isdisjoint(self.meanings) and is_entry and depth:
            yield Record(line, lists | fields | {"language": key})
        elif not keys.isdisjoint(self.meanings) and key and len(fields) <= _MOST_FIELDS:
            meaning = next(text for name, text in fields.items() if column_key(name) in self.meanings)
            yield Record(line, {"term": key, "meaning": meaning} | lists | fields)
        else:
            # Beside entries, plain values are a title, a slug or a version.
            holds_entries = any(_holds_entries(value, self.terms) for _, value in pairs)
            for name, value in pairs:
                if not holds_entries or _holds_entries(value, self.terms):
                    yield from self._entries(value, name, depth + 1)

    def _check_whole(self, node: Node) -> None:
        """YAML drops "#ops" as a comment, "!important" as a tag and "&mut" as an anchor, though they may be text."""
        lost = _TAG_OR_ANCHOR.match(self._source, node.start_mark.index)
        if lost and lost[0].startswith("&") and f"*{lost[0][1:]}" in self._source:
            lost = None
        if not lost and isinstance(node, ScalarNode) and not node.style:
            lost = _HASHTAG.match(self._source, node.end_mark.index)
        if lost:
            raise UserError(
                f"{self.table.name}, line {node.start_mark.line + 1}: YAML would drop {lost[0].strip()[:60]!r}. "
                "Put the whole text in quotes, or delete that part."
            )

    def _in_one_language(self, records: list[Record]) -> list[Record]:
        """Glosario gives each term under the codes of its languages."""
        under = [record.fields.pop("language", "") for record in records]
        codes = list(dict.fromkeys(under))
        if len(codes) < 2 or not (all(len(code) == 2 for code in codes) and set(codes) & set(_CODES.values())):
            return records
        asked = (self.language or "en").lower()
        code = next(code for code in (_CODES.get(asked, asked), "en", codes[0]) if code in codes)
        self.table.notes.append(
            f"{self.table.name} has the languages {', '.join(codes)}, and its {under.count(code):,} entries in {code} "
            "were read. In a build, choose with build.language, as in build.language=German."
        )
        return [record for record, language in zip(records, under, strict=True) if language == code]


def _holds_entries(node: Node, terms: Collection[str]) -> bool:
    first = node.value[0] if isinstance(node, SequenceNode) and node.value else node
    if not isinstance(first, MappingNode):
        return False
    return any(isinstance(name, ScalarNode) and column_key(name.value) in terms for name, _ in first.value)


def _text(node: ScalarNode) -> str:
    return inline_text(node.value) if "](" in node.value else node.value.strip()
