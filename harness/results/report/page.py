"""Writing a page. Jinja escapes every text, and the page's policy lets only its own script run."""

import base64
import gzip
import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2

from harness.money import shown as money
from harness.records import SECOND_MODELS, Run, State
from harness.report import Table, Topic, is_warning, paragraphs
from harness.results import folder
from harness.results.compare.entries import all_settings
from harness.results.figures import (
    RATE,
    breakdown_title,
    count,
    failures,
    figure,
    group_label,
    outcome_of,
    shown_measures,
    words,
)
from harness.results.findings import run_finding
from harness.results.metrics import BASELINES, identity
from harness.results.printouts import heading, scores_table
from harness.results.report.plots import Chart, Line, Plot, plotted, score_line
from harness.serial import utf8, write_whole
from harness.stats.intervals import Estimate
from harness.tasks.items import term_key

_HERE = Path(__file__).parent
_USAGE = {"input_tokens": count, "output_tokens": count, "uncounted": count, "cost": money, "spent": money}
INTERVALS = "The dot is the score and the bar its 95% interval."

_PROMPTS = {
    "BASE": "the question alone",
    "PLACEBO": "the term is named, with another term's meaning",
    "GOLD": "the term is named, with its true meaning",
    "MASKED": "a made-up word stands in place of the term",
    "FEW_SHOT": "worked examples come first",
    "FEW_SHOT_GOLD": "worked examples, and the term's true meaning",
    "NAMED": "the term is named, and nothing more is said",
    "GLOSSARY": "every meaning of the glossary is in the prompt",
    "RAG": "retrieved passages are in the prompt",
    # For stored runs that lack their remedy's description.
    "LoRA": "trained on sentences with the terms",
    "ROME": "meanings written into one layer",
    "MEMIT": "meanings written into several layers",
}
_PARTS = {"coma": "pick a cause or effect", "cost": "fill the blank", "csj": "does the sentence make sense?"}
_METRICS = {
    "consistency": "the same option is picked in every rotation",
    "right_probability": "the probability that the model gives to the right answer",
}

PLOTS = "plots"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BETWEEN_PIECES = re.compile(r" (?=[\[(])")  # a narrow cell may break only before an interval or a remark
ROWS_PER_PIECE = 250
MOST_BYTES = 100_000_000  # of samples in one page, shared equally by its runs
MOST_FILE_BYTES = 500_000  # of a file that the page holds; a larger one is linked
_TABLE_FILES = (".csv", ".tex", ".md")


@dataclass
class Section:
    title: str
    lead: str = ""
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()
    curves: Sequence[Chart] = ()
    folded: Sequence[Table] = ()  # shown on a click

    @property
    def legend(self) -> dict[str, str]:
        drawn = {name for plot in self.plots for line in plot.lines for name in line.marks}
        return {name: label for name, label in BASELINES.items() if name in drawn}


@dataclass(kw_only=True)
class Page:
    subject: str
    finding: Sequence[str]  # the first sentence is the headline
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    vocabulary: Mapping[str, str] = field(default_factory=dict)
    browsed: Sequence[tuple[str, Run]] = ()  # the runs whose samples it shows, with their labels
    first: tuple[int, int | None] = (0, None)  # the places in `browsed` of the runs that are shown on opening
    for_terms: tuple[int, int] | None = None  # the places of the two runs that a table of terms compares
    problem: str = ""  # why the run is incomplete

    @property
    def warnings(self) -> list[str]:
        """The notes that are shown above the finding."""
        return [*filter(None, [self.problem]), *filter(is_warning, self.notes)]

    @property
    def paragraphs(self) -> dict[Topic, list[str]]:
        """The finding after its headline."""
        return paragraphs(self.finding[1:])

    @property
    def remarks(self) -> list[str]:
        return [note for note in self.notes if not is_warning(note)]

    def write(self, run: Run) -> None:
        self._write_plots(run)
        script = (_HERE / "browser.js").read_text(encoding="utf-8")
        html = _template("page.html").render(
            page=self,
            run=run,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            index=(index := samples_index(self.browsed, self.first)),
            term_link=partial(self._term_link, set(index["terms"])),
            unbroken=_BETWEEN_PIECES.split,
            files=list(_offered_files(run)),
            pieces=sample_pieces(self.browsed),
        )
        write_whole(run.folder / "report.html", utf8(html))

    def _term_link(self, browsed_terms: Collection[str], term: str) -> str:
        """The address of a term's samples, or an empty string if the page holds none."""
        runs = dict(zip(("run", "other"), self.for_terms or (), strict=False))
        return f"#{urlencode(runs | {'term': term_key(term)})}" if term_key(term) in browsed_terms else ""

    def _write_plots(self, run: Run) -> None:
        drawn: list[tuple[Section, Any]] = [
            (section, each) for section in self.sections for each in (*section.plots, *section.curves)
        ]
        if not drawn:
            return
        (place := run.output(PLOTS)).mkdir(exist_ok=True)
        for earlier in place.glob("*.svg"):
            earlier.unlink()
        for number, (section, each) in enumerate(drawn, 1):
            kind = {"plot": None, "chart": each} if isinstance(each, Chart) else {"plot": each, "chart": None}
            marked = {name for line in each.lines for name in line.marks} if isinstance(each, Plot) else set()
            legend = {name: label for name, label in section.legend.items() if name in marked}
            svg = _NOT_IN_XML.sub("", _template("plot.svg").render(legend=legend, **kind)).strip()
            write_whole(place / f"{folder.folder_name(f'{number:02}', each.title.replace('/', ' '))}.svg", utf8(svg))


def _offered_files(run: Run) -> Iterator[tuple[str, str]]:
    """Yields the name and address of each of the run's tables. The page holds small ones, as it may travel alone."""
    for name in sorted(run.outputs):
        if (path := run.folder / name).suffix in _TABLE_FILES and path.is_file():
            small = path.stat().st_size <= MOST_FILE_BYTES
            held = (
                f"data:application/octet-stream;base64,{base64.b64encode(path.read_bytes()).decode()}" if small else ""
            )
            yield name, held or quote(name)


def write_report(run: Run) -> None:
    page_of(run).write(run)


def page_of(run: Run) -> Page:
    """The page of one run. A recipe with no rows gets its metrics, notes and own results."""
    finding = run_finding(run) if run.measures else run.report.finding or [f"Results of recipe={run.recipe}"]
    sections = [report_section(run)]
    if run.measures:
        sections = [
            *_scores(run),
            *sections,
            Section("Failures and cost", tables=failures_and_cost([("this run", run)])),
        ]
    return Page(
        subject=" · ".join(filter(None, [heading(run), run.data])),
        finding=finding,
        notes=run.notes,
        problem=run.problem if run.state is State.INCOMPLETE else "",
        vocabulary=vocabulary_of([run]),
        sections=[*sections, record(run)],
        browsed=[(run.axes.get("model", "this run"), run)] if run.rows else [],
    )


def report_section(run: Run) -> Section:
    report = run.report
    plots = [
        Plot(plot.title, RATE, [Line(g.label, Estimate(g.value, g.low, g.high), text=g.text) for g in plot.lines], True)
        for plot in report.plots
    ]
    return Section(
        "Results", plots=plots, tables=report.tables, curves=[Chart(**vars(curves)) for curves in report.curves]
    )


def failures_and_cost(runs: Sequence[tuple[str, Run]]) -> list[Table]:
    """The tables of failed rows, and of tokens and cost."""
    if not runs:
        return []
    failed = [[label, count(run.metrics.get("n")), *map(count, failures(run).values())] for label, run in runs]
    note = "Errors and judge failures are left out of the score. The others count as not correct."
    tables = [Table("Rows without an answer or a verdict", ["", "n", *map(words, failures(runs[0][1]))], failed, note)]
    spent = [(label, _usage(run)) for label, run in runs]
    if names := list(dict.fromkeys(name for _, usage in spent for name in usage)):
        rows = [[label, *(usage.get(name, "") for name in names)] for label, usage in spent]
        priced = any(name.endswith("cost") for name in names)
        note = "Cost covers stored replies too, at the config's prices; spent is what this run paid."
        uncounted = " Uncounted replies came with no token counts." * any("uncounted" in name for name in names)
        tables.append(
            Table("Tokens and cost", ["", *names], rows, f"{note if priced else 'No prices were set.'}{uncounted}")
        )
    return tables


def _usage(run: Run) -> dict[str, str]:
    shown = {}
    for role in ("model", *SECOND_MODELS):
        for name, written in _USAGE.items():
            if (key := f"{role}/{name}") in run.metrics:
                shown[f"{role} {words(name)}".removeprefix("model ")] = written(run.metrics[key])
    return shown


def record(run: Run) -> Section:
    facts = {"started": run.started, "folder": str(run.folder), **run.data_hashes, **run.libraries}
    return Section(
        "Record",
        folded=[
            Table("All metrics", ["metric", "value"], [[name, f"{value:.6g}"] for name, value in run.metrics.items()]),
            Table("Settings", ["setting", "value"], list(all_settings(run).items()), text_columns=2),
            Table("Data hashes and versions", ["", ""], list(facts.items()), text_columns=2),
        ],
    )


def _scores(run: Run) -> list[Section]:
    measures = shown_measures([run])
    if not measures:
        return []
    headline = measures[0]
    rates = [measure for measure in measures if measure.bounds == headline.bounds]
    overall = plotted("Overall", headline, [score_line(words(m.name), run, m) for m in rates])
    for measure in measures:
        if measure not in rates:
            overall += plotted(words(measure.name), measure, [score_line("all", run, measure)])
    breakdowns = []
    for name, groups in run.breakdowns.items():
        if len(groups) > 1 or not figure(run, headline):
            lines = [score_line(group_label(run, name, group), run, headline, groups[group]) for group in groups]
            breakdowns += plotted(breakdown_title(run, name), headline, lines)
    table = scores_table(run)
    lead = f"{INTERVALS} {table.note}"
    if not breakdowns:
        return [Section("Scores", lead, overall, folded=[table])]
    return [
        Section("Scores", lead, overall),
        Section(f"Breakdowns of {words(headline.name)}", plots=breakdowns, folded=[table]),
    ]


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(_HERE)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)


def vocabulary_of(runs: Sequence[Run]) -> dict[str, str]:
    prompts = {run.axes.get(axis) for run in runs if run.rows and run.rows[0].term for axis in ("prompt", "remedy")}
    parts = {row.part for run in runs for row in run.rows}
    metrics = {name for run in runs for name in run.metrics}
    from_runs = {name: meaning for run in runs for name, meaning in run.vocabulary.items()}
    used = ((_PROMPTS | from_runs, prompts | from_runs.keys()), (_PARTS, parts), (_METRICS, metrics))
    return {name: meaning for known, names in used for name, meaning in known.items() if name in names}


def samples_index(runs: Sequence[tuple[str, Run]], first: tuple[int, int | None]) -> dict[str, Any]:
    """The index by which the page's script filters samples. `first` names the runs to show on opening."""
    items: dict[object, int] = {}
    groupings: dict[tuple[tuple[str, str], ...], int] = {}
    outcomes: dict[str, int] = {}
    terms: dict[str, int] = {}
    described = [
        {
            "label": label,
            "items": [items.setdefault(identity(row), len(items)) for row in run.rows] if len(runs) > 1 else [],
            "outcomes": [outcomes.setdefault(words(outcome_of(row)), len(outcomes)) for row in run.rows],
            "terms": [terms.setdefault(term_key(row.term), len(terms)) for row in run.rows],
            "groupings": [groupings.setdefault(tuple(row.groups.items()), len(groupings)) for row in run.rows],
        }
        for label, run in runs
    ]
    names: dict[str, Any] = {
        "outcomes": list(outcomes),
        "terms": list(terms),
        "groupings": [[": ".join(pair) for pair in grouping] for grouping in groupings],
    }
    return {"runs": described, "first": first, "rowsPerPiece": ROWS_PER_PIECE, **names}


def sample_pieces(runs: Sequence[tuple[str, Run]]) -> Iterator[tuple[int, str]]:
    """Yields compressed pieces of each run's samples.jsonl, with the run's index. Parsing them would be slow."""
    for place, (_, run) in enumerate(runs):
        room = MOST_BYTES // len(runs)
        with (run.folder / folder.SAMPLES).open("rb") as file:
            while room > 0 and (lines := b"".join(islice(file, ROWS_PER_PIECE))):
                piece = base64.b64encode(gzip.compress(lines, compresslevel=4, mtime=0)).decode()
                room -= len(piece)
                yield place, piece
