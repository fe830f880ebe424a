"""Reading a run's figures from its metrics, and writing them and their tables as text.

A task may have removed any figure.
"""

import re
import textwrap
from collections.abc import Mapping, Sequence

from tabulate import tabulate

from harness.records import STATUS_COUNTS, Measure, Row, Run
from harness.report import Table
from harness.stats.intervals import Estimate

RATE = Measure("accuracy")  # for writing any rate in percent

WIDTH = 100
_GAP = 2
_NARROWEST_LABEL, _WIDEST_LABEL = 20, 40  # when labels are wrapped to fit
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}
_LATEX_WIDTH, _LATEX_LINES = 32, 40  # the characters in a line of a cell, and the lines of one table
_LATEX_BREAK = r"\\\quad "
_LATEX_FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def figure(run: Run, measure: Measure, prefix: str = "") -> Estimate | None:
    return estimate_of(run.metrics, metric_key(metric_name(measure.name), prefix))


def estimate_of(metrics: Mapping[str, float], name: str) -> Estimate | None:
    return Estimate(metrics[name], metrics.get(f"{name}_low"), metrics.get(f"{name}_high")) if name in metrics else None


def metric_name(text: str) -> str:
    """Makes text safe for use in an MLflow metric's name: `hit@3` becomes `hit_3`."""
    return re.sub(r"[^\w.-]+", "_", text).strip(".")[:80] or "_"


def metric_key(name: str, prefix: str) -> str:
    return f"{prefix}/{name}" if prefix else name


def shown_measures(runs: Sequence[Run]) -> list[Measure]:
    """The measures that have a figure in these runs, the headline first. A score equal to it is left out."""
    shown: dict[str, Measure] = {}
    for run in runs:
        prefixes = ["", *(prefix for groups in run.breakdowns.values() for prefix in groups.values())]
        for measure in run.measures:
            pairs = [(found, figure(run, run.measures[0], p)) for p in prefixes if (found := figure(run, measure, p))]
            repeats = measure.name == "score" and all(head and found.value == head.value for found, head in pairs)
            if pairs and (measure is run.measures[0] or not repeats):
                shown.setdefault(measure.name, measure)
    return list(shown.values())


def group_label(run: Run, breakdown: str, group: str) -> str:
    name = run.group_names.get(breakdown, {}).get(group, group)
    return group if name == group else f"{group} {name}"


def breakdown_title(run: Run, breakdown: str) -> str:
    level = run.interval_levels.get(breakdown)
    return f"By {breakdown}" + (f" ({level} intervals)" if level else "")


def failures(run: Run) -> dict[str, int]:
    return {name: int(run.metrics.get(name, 0)) for name in STATUS_COUNTS.values()}


def is_rate(measure: Measure) -> bool:
    return measure.bounds is not None and measure.bounds[1] == 1


def words(name: str) -> str:
    return name.replace("_", " ")


def number(value: float | None, measure: Measure, signed: bool = False, digits: int = 2) -> str:
    """Formats a rate in percent, and any other measure with `digits` decimals."""
    if value is None:
        return ""
    sign = "+" if signed else ""
    return f"{value * 100:{sign}z.1f}" if is_rate(measure) else f"{value:{sign}z.{digits}f}"


def with_interval(found: Estimate | None, measure: Measure, signed: bool = False, digits: int = 2) -> str:
    if found is None:
        return ""
    value, low, high = (number(end, measure, signed, digits) for end in (found.value, found.low, found.high))
    return value if found.low == found.high else f"{value} [{low}, {high}]"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def count(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def outcome_of(row: Row) -> str:
    return ("right" if row.correct else "wrong") if row.status == "ok" else str(row.status)


def counted(number: float, noun: str) -> str:
    return f"{count(number)} {noun}{'s' * (number != 1)}"


def extent(run: Run) -> str:
    """The run's size in words. Templates and rotations of a question count as answers, not as questions."""
    answers = run.metrics.get("n", len(run.rows))
    questions = run.metrics.get("questions", answers)
    return counted(questions, "question") + f", {counted(answers, 'answer')}" * (questions != answers)


def fits_terminal(table: Table) -> bool:
    return sum(_widths(table)) - _GAP <= WIDTH


def as_terminal(table: Table) -> str:
    """Formats a table for the terminal. Columns that do not fit continue below, with the rows' names repeated."""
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
    """Formats a table for LaTeX's booktabs and graphicx packages, so that it fits a page.

    Long names are wrapped, a table that is still too wide is scaled down, and a long one continues in further tables.
    """
    header, *rows = ([_latex_cell(cell) for cell in line] for line in _lines(table))
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    pieces: list[list[list[str]]] = [[]]
    name = ""  # a row without a name belongs to the one above
    for row in rows:
        name = row[0] or name
        if pieces[-1] and sum(map(_latex_height, [header, *pieces[-1], row])) > _LATEX_LINES:
            pieces.append([])
        pieces[-1].append(row if pieces[-1] else [name, *row[1:]])
    lines = []
    for number, piece in enumerate(pieces):
        caption = f"{table.title}, continued" if number else f"{table.title}. {table.note}".strip()
        heading, *body = (" & ".join(row) + r" \\" for row in [header, *piece])
        lines += [r"\begin{table}", r"\centering\small", rf"\caption{{{_latex_text(caption)}}}", _LATEX_FITTED]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
        lines += [r"\end{tabular}}", r"\end{table}"]
    return "\n".join(lines)


def _latex_cell(text: str) -> str:
    lines = [_latex_text(line) for line in textwrap.wrap(text, _LATEX_WIDTH)]
    return (
        rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{_LATEX_BREAK.join(lines)}\end{{tabular}}"
        if lines[1:]
        else "".join(lines)
    )


def _latex_height(row: Sequence[str]) -> int:
    return 1 + max(cell.count(_LATEX_BREAK) for cell in row)


def _lines(table: Table) -> list[list[str]]:
    return [[_one_line(str(cell)) for cell in line] for line in [table.header, *table.rows]]


def _widths(table: Table) -> list[int]:
    return [max(map(len, column)) + _GAP for column in zip(*_lines(table), strict=True)]


def prose(*texts: str) -> str:
    """Wraps each text to the terminal's width, and starts each on a new line."""
    lines = map(_one_line, "\n".join(texts).splitlines())
    return "\n".join(textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*<>|&~$]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in _one_line(text))


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
