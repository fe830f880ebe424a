"""Finding the entries in YAML or JSON: `term: meaning`, or records with fields, in sections and groups or not."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from harness.data.glossary.entries import first_terms
from harness.data.glossary.nested import Node
from harness.data.glossary.roles import LISTS, Roles
from harness.data.tables import Record, Table, column_key
from harness.errors import UserError, require

KEYS = ("outer_keys", "inner_keys")  # where the terms stand, in mappings of mappings
_LISTS_OF_TERMS = ("terms", "glossary", "entries", "definitions", "glossaryterms", "abbreviations", "acronyms")
_ABOUT_THE_FILE = ("title", "name", "description", "version", "author", "date", "updated", "language", "license")
_REFERENCE = re.compile(r"\{\{.*\}\}", re.S)  # dbt keeps such a description in another file
_CODES = {
    **{"afrikaans": "af", "amharic": "am", "arabic": "ar", "bengali": "bn", "chinese": "zh", "dutch": "nl"},
    **{"english": "en", "french": "fr", "german": "de", "greek": "el", "hebrew": "he", "hindi": "hi", "italian": "it"},
    **{"japanese": "ja", "korean": "ko", "polish": "pl", "portuguese": "pt", "russian": "ru", "spanish": "es"},
    **{"swahili": "sw", "turkish": "tr", "ukrainian": "uk"},
}


@dataclass
class TreeReader:
    table: Table
    roles: Roles
    keys: str | None  # one of KEYS, if the user chose
    language: str | None
    _skipped: dict[str, list[str]] = field(default_factory=dict)  # why → the names
    _unread: list[str] = field(default_factory=list)  # keys that were skipped, though they may be terms

    def read(self, documents: Sequence[Node]) -> list[Record]:
        # The documents of a file are the members of a list.
        root = documents[0] if len(documents) == 1 else Node(1, "", children=list(documents))
        found = list(self._entries(root))
        require(
            len(self._unread) <= len(found) / 2,
            f"{self.table.name} has entries with fields, and beside them what may be {first_terms(self._unread)}.\n"
            "Write all its terms in one way, or delete what is no term.",
        )
        for why, names in self._skipped.items():
            shown = ", ".join(repr(name[:40]) for name in list(dict.fromkeys(names))[:3])
            self.table.notes.append(f"{self.table.name}: skipped as {why}: {len(names):,}, such as {shown}.")
        return self._in_one_language(found)

    def holds_records(self, node: Node) -> bool:
        """Whether a list of records, each with a term and a meaning, stands in this node or below it."""
        if not node.is_mapping and any(map(self._is_record, node.children)):
            return True
        return any(map(self.holds_records, node.children))

    def _entries(self, node: Node) -> Iterator[tuple[str, Record]]:
        """Each entry, with the key that it stands under."""
        where = f"{self.table.name}, line {node.line}"
        require(
            not node.repeats,
            f"{self.table.name}: an alias repeats the list or mapping on line {node.line}. Write it out.",
        )
        if node.text is not None:
            require(node.key, f"{where}: expected `term: meaning`, not {node.text[:60]!r}.")
            self._check_whole(node)
            yield "", Record(node.line, {self.roles.column("term"): node.key, self.roles.column("meaning"): node.text})
        elif node.is_mapping:
            yield from self._mapping(node)
        else:
            yield from self._list(node)

    def _list(self, node: Node) -> Iterator[tuple[str, Record]]:
        """A record that holds records is a group, as a node of DataHub or a model of dbt is, and so are its like."""
        inner = {
            member: [
                child for child in member.children if not self.roles.is_remark(child.key) and self.holds_records(child)
            ]
            for member in node.children
        }
        of_terms = column_key(node.key) in _LISTS_OF_TERMS
        has_records = any(map(self._is_record, node.children))
        are_groups = not of_terms and any(child.key != node.key for lists in inner.values() for child in lists)
        for member, lists in inner.items():
            name = next((child.text for child in member.children if self.roles.of(child.key) == "term"), None)
            if not (member.is_mapping and name and (has_records or lists)):
                yield from self._entries(member)
                continue
            if "term" in map(column_key, member.fields) or not (are_groups or (lists and not self._is_record(member))):
                yield from self._defined(member, name, is_catalog="name" in member.fields)
                lists = [child for child in lists if column_key(child.key) in (*_LISTS_OF_TERMS, "children", node.key)]
            else:
                self._skip("the names of groups", name)
            for child in lists:
                yield from self._entries(child)

    def _defined(self, node: Node, name: str, is_catalog: bool) -> Iterator[tuple[str, Record]]:
        """A catalog lists all that there is, described or not."""
        meaning = self._meaning(node)
        if is_catalog and (not meaning or _REFERENCE.fullmatch(meaning)):
            self._skip("names without a meaning in this file", name)
        else:
            yield node.key, self._record(node, {})

    def _mapping(self, node: Node) -> Iterator[tuple[str, Record]]:
        nested = [child for child in node.children if child.text is None]
        if translations := list(filter(self._is_translation, nested)):
            yield from ((child.key, self._record(child, {})) for child in translations)
            return
        if any(map(self.holds_records, nested)):
            children = list(filter(self.holds_records, nested))  # beside them stand a title, a version or the owners
        elif any(column_key(child.key) in _LISTS_OF_TERMS and _has_keys(child) for child in nested):
            children = [child for child in nested if _has_keys(child) and not self.roles.is_remark(child.key)]
        else:
            children = node.children[0 if self.keys == "inner_keys" else self._heading_size(node) :]
        kept = set(children)
        for child in (child for child in node.children if child not in kept):
            self._skip("being about the file or a section", child.key)
            if not self.roles.is_field(child.key):
                self._unread += [each.key for each in child.children if child.is_mapping and each.text]
        are_terms = self._outer_keys_are_terms([child for child in children if child.is_mapping])
        for child in children:
            if are_terms and child.is_mapping and self._meaning(child) is not None:
                has_term = "term" in map(column_key, child.fields) or self.roles.mapped.get("term") in child.fields
                named = {self.roles.column("term"): child.key, self.roles.column("meaning"): self._meaning(child) or ""}
                # Beside `name`, the key is only an identifier.
                yield "", self._record(child, {} if has_term or "name" in child.fields else named)
            else:
                yield from self._entries(child)

    def _heading_size(self, node: Node) -> int:
        """How many of the first keys describe the mapping. Further down, "description" is a term like any other."""
        size = next(
            (
                at
                for at, child in enumerate(node.children)
                if not child.text or child.key.lower() not in _ABOUT_THE_FILE
            ),
            0,
        )
        opening = {child.key.lower(): child.text or "" for child in node.children[:size]}
        is_heading = (
            ("description" in opening and node.key)
            or re.fullmatch(r"v?[\d.]+", opening.get("version", ""))
            or re.search(r"(?i)glossar|terminolog|\bterms\b", " ".join(opening.values()))
            or all(child.text is None for child in node.children[size:])
        )
        return size if is_heading else 0

    def _outer_keys_are_terms(self, mappings: Sequence[Node]) -> bool:
        """Tell terms with their fields from sections with their terms. Fields recur, and terms do not."""
        if self.keys or not any(self._meaning(mapping) is not None for mapping in mappings):
            return self.keys != "inner_keys"
        uses = Counter(key for mapping in mappings for key in mapping.fields)
        own = [
            [
                child.key
                for child in mapping.children
                if not self.roles.is_field(child.key)
                and (self._meaning(child) is not None or (child.text and 2 * uses[child.key] <= max(len(mappings), 2)))
            ]
            for mapping in mappings
        ]
        described = [keys for keys, mapping in zip(own, mappings, strict=True) if self._meaning(mapping) is not None]
        if 2 * sum(map(bool, described)) < len(described):
            return True
        if len(mappings) > 1 and all(len(keys) > 1 for keys in own):
            return False
        raise UserError(
            f"{self.table.name}, line {mappings[0].line}, can be read in more than one way.\n"
            f"{self.roles.how_to_choose()}\n"
            f"  {self.roles.advice('outer_keys')} reads {first_terms(mapping.key for mapping in mappings)}\n"
            f"  {self.roles.advice('inner_keys')} reads "
            + first_terms(child.key for mapping in mappings for child in mapping.children)
        )

    def _is_record(self, node: Node) -> bool:
        return node.is_mapping and self.roles.are_in(child.key for child in node.children if child.text is not None)

    def _is_translation(self, node: Node) -> bool:
        """Glosario gives each term under the codes of its languages."""
        return (
            len(node.key) == 2
            and node.key.islower()
            and node.is_mapping
            and ("def" in node.fields or self._is_record(node))
        )

    def _meaning(self, node: Node) -> str | None:
        texts = (child.text for child in node.children if node.is_mapping and self.roles.of(child.key) == "meaning")
        return next((text for text in texts if text is not None), None)

    def _record(self, node: Node, term: dict[str, str]) -> Record:
        for child in node.children:
            if self.roles.of(child.key) in ("term", "meaning"):
                self._check_whole(child)
        fields = {
            key: value for key, value in node.fields.items() if isinstance(value, str) or self.roles.of(key) in LISTS
        }
        return Record(node.line, term | fields)

    def _check_whole(self, node: Node) -> None:
        require(
            not node.lost,
            f"{self.table.name}, line {node.line}: YAML would drop {node.lost[:60]!r}. "
            "Put the whole text in quotes, or delete that part.",
        )

    def _skip(self, why: str, name: str) -> None:
        self._skipped.setdefault(why, []).append(name)

    def _in_one_language(self, found: Sequence[tuple[str, Record]]) -> list[Record]:
        codes = Counter(key for key, _ in found)
        if len(codes) < 2 or not (all(len(code) == 2 for code in codes) and set(codes) & set(_CODES.values())):
            return [record for _, record in found]
        asked = (self.language or "en").lower()
        code = next(code for code in (_CODES.get(asked, asked), "en", *codes) if code in codes)
        self.table.notes.append(
            f"{self.table.name} has the languages {', '.join(codes)}, and its {codes[code]:,} entries in {code} "
            "were read. In a build, choose with build.language, as in build.language=German."
        )
        return [record for key, record in found if key == code]


def _has_keys(node: Node) -> bool:
    return node.is_mapping or any(member.is_mapping for member in node.children)
