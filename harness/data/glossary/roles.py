"""What a glossary's columns, keys and labels are called, and which of them holds what."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from harness.data.columns import Columns
from harness.data.tables import Table, column_key
from harness.errors import UserError

SHORT_FORMS = ("acronym", "abbreviation", "abbr", "initialism", "shortform")
_LONG_FORMS = ("expansion", "longform", "fullform", "fullname", "standsfor", "spelledout")
# Of the first three roles, the first name that a table has is taken. Of the others, all are.
_NAMES = {
    "term": ("term", "terms", "word", "phrase", "headword", *SHORT_FORMS, "jargon", "expression", "name"),
    "meaning": (
        *("meaning", "meanings", "definition", "definitions", "description", "explanation", "gloss", "def"),
        *_LONG_FORMS,
    ),
    "type": ("type", "category"),
    "aliases": ("aliases", "alias", "synonyms", "synonym", "aka", "alsoknownas", "alsocalled", "othernames"),
    "avoid": (
        *("avoid", "donotuse", "dontuse", "forbidden", "deprecated", "formername", "formernames", "formerly"),
        *("forbiddenterms", "deprecatedterms", "deprecatednames", "termstoavoid", "oldname", "oldnames"),
    ),
}
LISTS = ("aliases", "avoid")
# Further things that glossaries say about a term.
_REMARKS = frozenset(
    """example examples usage note notes see seealso related relatedterms source sources reference references link links
    url owner owners team status tags id slug date updated context domain overview summary background history origin
    details pronunciation partofspeech plural antonyms displayname label title contents introduction""".split()  # noqa: SIM905
)

Found = dict[str, list[str]]  # role → its columns


@dataclass(frozen=True)
class Roles:
    mapped: Mapping[str, str]  # role → the name that the user gave
    setting: str = ""  # where a user can give them, if anywhere

    def names(self, role: str) -> tuple[str, ...]:
        return (self.mapped[role],) if role in self.mapped else _NAMES[role]

    def column(self, role: str) -> str:
        """The name under which a reader hands on what it found for this role."""
        return self.mapped.get(role, role)

    def of(self, name: str) -> str | None:
        return self._by_key.get(column_key(name))

    def is_field(self, name: str) -> bool:
        """Whether this names something about a term, such as its owner, more likely than a term."""
        return bool(self.of(name)) or self.is_remark(name)

    def is_remark(self, name: str) -> bool:
        return column_key(name) in _REMARKS

    def are_in(self, names: Iterable[str]) -> bool:
        return {"term", "meaning"} <= set(map(self.of, names))

    def advice(self, value: str) -> str:
        """The argument that says where the terms stand. A command that has none can be given a build's table."""
        return f"{self.setting or 'build.columns'}.term={value}"

    def how_to_choose(self) -> str:
        if self.setting:
            return "Add one of these:"
        return "Run recipe=build dry_run=true on it with one of these, and use the glossary.csv that it writes:"

    def find(self, table: Table) -> Found:
        columns = Columns(table, self.mapped)
        found = {role: [columns.named(name, f"{self.setting}.{role}")] for role, name in self.mapped.items()}
        found |= {} if "term" in found else self._two_forms(table, found)
        for role in (role for role in _NAMES if role not in found):
            if fitting := _fitting(table, _NAMES[role], found):
                found[role] = fitting if role in LISTS else fitting[:1]
                if role in ("term", "meaning") and column_key(fitting[0]) != role and len(fitting) > 1:
                    table.notes.append(
                        f"{table.name}: the {role} was read from '{fitting[0]}', not from '{fitting[1]}'."
                    )
            elif role in ("term", "meaning"):
                advice = f", or name yours with {self.setting}.{role}=NAME" if self.setting else ""
                raise UserError(
                    f"{table.name} has no column named {role}. {columns.listing()}\n"
                    f"Give it a header with the columns term and meaning{advice}."
                )
        if "term" not in self.mapped and column_key(found["term"][0]) == "name":  # in a catalog, that is an identifier
            found["shown"] = _fitting(table, ["displayname"], found)
        return found

    def _two_forms(self, table: Table, found: Found) -> Found:
        """Beside an acronym, the long form is the term's other spelling. If no column is left, it is the meaning."""
        short = _fitting(table, SHORT_FORMS, found)[:1]
        long = _fitting(table, (*_NAMES["term"], *_LONG_FORMS), {**found, "term": short})[:1]
        if not (short and long):
            return {}
        if "meaning" not in found and not _fitting(table, _NAMES["meaning"], {**found, "term": long}):
            return {"term": short, "meaning": long}
        advice = f" To read only one, name it with {self.setting}.term=NAME." * bool(self.setting)
        table.notes.append(
            f"{table.name}: '{short[0]}' and '{long[0]}' were read as two spellings of each term.{advice}"
        )
        return {"term": short, "long form": long}

    @cached_property
    def _by_key(self) -> dict[str, str]:
        usual = {name: role for role, names in _NAMES.items() if role not in self.mapped for name in names}
        return usual | {column_key(name): role for role, name in self.mapped.items()}


def _fitting(table: Table, names: Iterable[str], found: Found) -> list[str]:
    taken = {column for columns in found.values() for column in columns}
    free = [(column_key(column), column) for column in table.columns if column not in taken]
    return [column for name in names for key, column in free if key == name]
