"""A table as text: for the terminal, and as Markdown and LaTeX."""

import re
import textwrap

from tabulate import tabulate

from harness.report import Table

WIDTH = 100
_GAP = 2
_NARROWEST_LABEL, _WIDEST_LABEL = 20, 40  # when labels are wrapped to fit
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}


def fits_terminal(table: Table) -> bool:
    return sum(_widths(table)) - _GAP <= WIDTH


def as_terminal(table: Table) -> str:
    """Columns that do not fit go on below, with the rows' names repeated."""
    widths, names = _widths(table), list(range(table.text_columns))
    room = WIDTH - sum(widths[1:])
    widths[0] = min(widths[0], (room if room >= _NARROWEST_LABEL else _WIDEST_LABEL) + _GAP)
    pages = [list(names)]
    for column in range(table.text_columns, len(widths)):
        if pages[-1] != names and sum(widths[c] for c in [*pages[-1], column]) - _GAP > WIDTH:
            pages.append(list(names))
        pages[-1].append(column)
    lines = [[textwrap.fill(line[0], max(widths[0] - _GAP, 1)), *line[1:]] for line in _lines(table)]
    blocks = []
    for page in pages:
        # The heading goes in as a row, since tabulate pads a real one and width is scarce.
        align = ["left" if column in names else "right" for column in page]
        cells = [[line[column] for column in page] for line in lines]
        rule, heading, *body, _ = tabulate(cells, colalign=align, disable_numparse=True).split("\n")
        blocks.append("\n".join([heading, rule, *body]))
    return "\n".join(filter(None, [prose(table.title), "\n\n".join(blocks), prose(table.note)]))


def as_markdown(table: Table) -> str:
    header, *rows = ([markdown_text(cell) for cell in line] for line in _lines(table))
    rule = [":--" if column < table.text_columns else "--:" for column in range(len(header))]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *rows])
    return "\n\n".join(filter(None, [f"## {markdown_text(table.title)}", grid, markdown_text(table.note)]))


def as_latex(table: Table) -> str:
    """Needs the booktabs package."""
    header, *rows = (" & ".join(map(_latex_text, line)) + r" \\" for line in _lines(table))
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    caption = _latex_text(f"{table.title}. {table.note}".strip())
    opening = [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{columns}}}"]
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*opening, *body, r"\end{tabular}", r"\end{table}"])


def _lines(table: Table) -> list[list[str]]:
    return [[_one_line(str(cell)) for cell in line] for line in [table.header, *table.rows]]


def _widths(table: Table) -> list[int]:
    return [max(map(len, column)) + _GAP for column in zip(*_lines(table), strict=True)]


def prose(*texts: str) -> str:
    """Each text on lines of its own, wrapped to the terminal's width."""
    lines = map(_one_line, "\n".join(texts).splitlines())
    return "\n".join(textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*<>|&~$]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in _one_line(text))


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
