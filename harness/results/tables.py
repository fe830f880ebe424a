"""A table of text, and its forms for the terminal, Markdown and LaTeX."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

WIDTH = 100
_GAP = 2
_NARROWEST_LABEL, _WIDEST_LABEL = 20, 40  # when labels are wrapped to fit
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1  # the first columns name the row; the rest hold figures

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> "Table":
        """From a run's `extras`, where a cell may be a number."""
        return cls(**{**saved, "rows": [list(map(str, row)) for row in saved["rows"]]})

    def fits(self) -> bool:
        return sum(self._widths()) - _GAP <= WIDTH

    def terminal(self) -> str:
        """Columns that do not fit go on below, with the rows' names repeated."""
        widths, names = self._widths(), list(range(self.text_columns))
        room = WIDTH - sum(widths[1:])
        widths[0] = min(widths[0], (room if room >= _NARROWEST_LABEL else _WIDEST_LABEL) + _GAP)
        pages = [list(names)]
        for column in range(self.text_columns, len(widths)):
            if pages[-1] != names and sum(widths[c] for c in [*pages[-1], column]) - _GAP > WIDTH:
                pages.append(list(names))
            pages[-1].append(column)
        lines = [[textwrap.fill(line[0], max(widths[0] - _GAP, 1)), *line[1:]] for line in self._lines()]
        blocks = []
        for page in pages:
            # The heading goes in as a row, since tabulate pads a real one and width is scarce.
            align = ["left" if column in names else "right" for column in page]
            cells = [[line[column] for column in page] for line in lines]
            rule, heading, *body, _ = tabulate(cells, colalign=align, disable_numparse=True).split("\n")
            blocks.append("\n".join([heading, rule, *body]))
        return "\n".join(filter(None, [wrapped(self.title), "\n\n".join(blocks), wrapped(self.note)]))

    def markdown(self) -> str:
        header, *rows = ([markdown_text(cell) for cell in line] for line in self._lines())
        rule = [":--" if column < self.text_columns else "--:" for column in range(len(header))]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *rows])
        return "\n\n".join(filter(None, [f"## {markdown_text(self.title)}", grid, markdown_text(self.note)]))

    def latex(self) -> str:
        """Needs the booktabs package."""
        header, *rows = (" & ".join(map(_latex_text, line)) + r" \\" for line in self._lines())
        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        caption = _latex_text(f"{self.title}. {self.note}".strip())
        opening = [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{columns}}}"]
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*opening, *body, r"\end{tabular}", r"\end{table}"])

    def _lines(self) -> list[list[str]]:
        return [[_one_line(cell) for cell in line] for line in [self.header, *self.rows]]

    def _widths(self) -> list[int]:
        return [max(map(len, column)) + _GAP for column in zip(*self._lines(), strict=True)]


def wrapped(text: str) -> str:
    lines = map(_one_line, text.splitlines())
    return "\n".join(textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*<>|&~$]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in _one_line(text))


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
