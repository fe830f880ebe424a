"""Showing the glossary as it was read, before anything is paid for."""

import re
from collections.abc import Sequence
from textwrap import shorten

from harness import paths
from harness.data.spreadsheet import write_csv
from harness.records import Run, Sense
from harness.report import Table
from harness.results.figures import as_terminal, prose

GLOSSARY = "glossary.csv"
_ROWS_SHOWN, _TERMS_NAMED = 5, 3
_LONGEST_TERM = 7  # words
_MARKUP = re.compile(r"\*\*.+\*\*|`.+`|\]\(|</\w+>|^(?:[-*•#|]+|\d+[.)])\s|^[-=|: ]+$|[:|]$")
_NO_MEANING = re.compile(r"(?i)\W*(?:tbd|todo|tbc|n/?a)?\W*|(?:see|cf\.?) .{1,40}")


def suspicions(senses: Sequence[Sense]) -> list[str]:
    found = {
        "hold markup or a list's mark": [s for s in senses if _MARKUP.search(s.term)],
        "are as long as a sentence": [s for s in senses if len(s.term.split()) > _LONGEST_TERM],
        "have markup in their meaning": [s for s in senses if re.search(r"\*\*.+\*\*|\]\(|</\w+>", s.meaning)],
        "have no meaning of their own": [
            s for s in senses if _NO_MEANING.fullmatch(s.meaning) or s.meaning.casefold() == s.term.casefold()
        ],
    }
    return [
        f"Warning: terms that {fault}: {len(odd):,}, as {', '.join(repr(s.term[:50]) for s in odd[:_TERMS_NAMED])}."
        for fault, odd in found.items()
        if odd
    ]


def preview(run: Run, senses: Sequence[Sense]) -> None:
    columns = [
        "term",
        "meaning",
        *(name for name in ("type", "count") if any(getattr(s, name) not in ("", None) for s in senses)),
    ]
    path = run.folder / GLOSSARY
    if path.resolve() != paths.user_path(str(run.settings.data)).resolve():  # the user's own file stays as it is
        write_csv(run.output(GLOSSARY), [columns, *([getattr(s, name) for name in columns] for s in senses)])
    rows = [[sense.term[:30], shorten(sense.meaning, 66, placeholder="…")] for sense in senses[:_ROWS_SHOWN]]
    title = f"The glossary has {len(senses):,} meanings of {len({sense.term for sense in senses}):,} terms"
    note = f"All are in {paths.shown(path)}. You can correct a copy of that file, and build from it."
    print(
        as_terminal(Table(title, ["term", "meaning"], rows, note, text_columns=2)),
        prose(*suspicions(senses)),
        sep="\n",
        end="\n\n",
    )
