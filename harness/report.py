"""What a task, a remedy or a recipe has to show. It fills in `run.report`, and results/present.py does the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"  # the result may mislead, so the note is shown above the finding


class Note(str):
    """An entry of `run.notes` with a severity. A plain string there counts as INFO."""

    severity: Severity

    def __new__(cls, text: str, severity: Severity = Severity.INFO) -> "Note":
        note = super().__new__(cls, text)
        note.severity = severity
        return note


def warning(text: str) -> Note:
    return Note(f"Warning: {text}", Severity.WARNING)


def severity_of(note: str) -> Severity:
    return note.severity if isinstance(note, Note) else Severity.INFO


def is_warning(note: str) -> bool:
    return severity_of(note) is Severity.WARNING


def warnings_first(notes: Iterable[str]) -> list[str]:
    return sorted(notes, key=is_warning, reverse=True)


class Topic(StrEnum):
    """The paragraphs of a finding, in the order in which they are shown."""

    VERDICT = ""  # it opens the finding, and needs no heading
    REMEDY = "Remedy"
    NEXT_STEP = "Next step"


class Sentence(str):
    """A sentence of a finding with its topic. A plain string there belongs to the verdict."""

    topic: Topic

    def __new__(cls, text: str, topic: Topic = Topic.VERDICT) -> "Sentence":
        sentence = super().__new__(cls, text)
        sentence.topic = topic
        return sentence


def next_step(text: str) -> Sentence:
    return Sentence(text, Topic.NEXT_STEP)


def paragraphs(finding: Iterable[str]) -> dict[Topic, list[str]]:
    """Groups the sentences of a finding by topic, and leaves out the topics that have none."""
    grouped: dict[Topic, list[str]] = {topic: [] for topic in Topic}
    for sentence in finding:
        grouped[sentence.topic if isinstance(sentence, Sentence) else Topic.VERDICT].append(sentence)
    return {topic: sentences for topic, sentences in grouped.items() if sentences}


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def percent(rate: float | None) -> str:
    return "" if rate is None else f"{rate * 100:z.1f}"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]  # of text or numbers
    note: str = ""
    text_columns: int = 1  # the first columns name the row; the rest hold figures


@dataclass(frozen=True)
class TaskTable:
    """A table that a task adds to a comparison. It is also saved as NAME.csv and NAME.tex."""

    name: str
    table: Table
    printed: bool = False  # in the terminal too
    csv_header: Sequence[str] = ()  # replaces the table's in the CSV file


class Gain(NamedTuple):
    """A signed rate, with its interval if it has one."""

    label: str
    value: float
    low: float | None = None
    high: float | None = None
    text: str = ""  # by default, the value and its interval


@dataclass(frozen=True)
class GainPlot:
    title: str
    lines: Sequence[Gain]


@dataclass(frozen=True)
class Curves:
    title: str
    x: str
    y: str
    series: Mapping[str, Sequence[Sequence[float]]]  # name → points


@dataclass(frozen=True, kw_only=True)
class Report:
    """Add to a run's with `run.report += Report(tables=[...])`."""

    finding: Sequence[str] = ()  # the first sentence is the headline
    tables: Sequence[Table] = ()
    plots: Sequence[GainPlot] = ()
    curves: Sequence[Curves] = ()

    def __add__(self, other: "Report") -> "Report":
        return Report(**{f.name: (*getattr(self, f.name), *getattr(other, f.name)) for f in fields(self)})

    def __post_init__(self) -> None:
        if isinstance(self.finding, str):  # it would be taken letter by letter
            object.__setattr__(self, "finding", (self.finding,))

    @classmethod
    def restored(cls, extras: Mapping[str, Any]) -> "Report":
        finding = extras.get("finding") or ()
        return cls(
            finding=finding if isinstance(finding, str) else tuple(finding),
            tables=tuple(Table(**table) for table in extras.get("tables", ())),
            plots=tuple(
                GainPlot(plot["title"], [Gain(label, **ends, text=text) for label, ends, text in plot["lines"]])
                for plot in extras.get("plots", ())
            ),
            curves=tuple(Curves(**curves) for curves in extras.get("curves", ())),
        )

    def saved(self) -> dict[str, list[Any]]:
        """The report in the form that a run's `extras` store."""
        return {
            "finding": list(self.finding),
            "tables": list(map(asdict, self.tables)),
            "plots": [{"title": plot.title, "lines": list(map(_saved, plot.lines))} for plot in self.plots],
            "curves": list(map(asdict, self.curves)),
        }


def _saved(gain: Gain) -> list[Any]:
    return [gain.label, {"value": gain.value, "low": gain.low, "high": gain.high}, gain.text]
