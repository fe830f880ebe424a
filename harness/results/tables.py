"""A table of text, and its forms for the terminal, Markdown and LaTeX."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate

WIDTH = 100
_GAP = 2
_LABEL_WIDTH = 32  # a longer label is wrapped if the table is too wide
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

    def fits(self) -> bool:
        return sum(self._widths()) - _GAP <= WIDTH

    def terminal(self) -> str:
        """Columns that do not fit go on below, with the rows' names repeated."""
        widths, names = self._widths(), list(range(self.text_columns))
        widths[0] = min(widths[0], max(_LABEL_WIDTH, WIDTH - sum(widths[1:])) + _GAP)
        pages = [list(names)]
        for column in range(self.text_columns, len(widths)):
            if pages[-1] != names and sum(widths[c] for c in [*pages[-1], column]) - _GAP > WIDTH:
                pages.append(list(names))
            pages[-1].append(column)
        rows = [[textwrap.fill(row[0], widths[0] - _GAP), *row[1:]] for row in self._lines()[1:]]
        blocks = (
            tabulate(
                [[row[c] for c in page] for row in rows],
                [self._lines()[0][c] for c in page],
                colalign=["left" if c in names else "right" for c in page] if rows else None,
                disable_numparse=True,
            )
            for page in pages
        )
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
        # tabulate pads a heading by two.
        return [max([len(name) + 2, *map(len, cells)]) + _GAP for name, *cells in zip(*self._lines(), strict=True)]


def wrapped(text: str) -> str:
    lines = map(_one_line, text.splitlines())
    return "\n".join(textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*<>|&~$]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in _one_line(text))


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
