"""Interval plots and line charts: where everything goes. The template draws them as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from harness.records import Measure, Run
from harness.report import Curves
from harness.results.figures import figure, is_rate, metric_key, with_interval
from harness.results.metrics import BASELINES
from harness.stats.intervals import Estimate

COLOURS = 6  # in style.css

LEFT, RIGHT, TOP, BOTTOM = 52, 500, 10, 190  # of the drawing area, in the template's view box


@dataclass(frozen=True)
class Line:
    label: str
    estimate: Estimate
    colour: int | None = 0  # None is grey
    marks: Mapping[str, float] = field(default_factory=dict)  # by their names in BASELINES
    start: float | None = None  # draws a gap, from here to the value
    text: str = ""  # by default, the value and its interval


@dataclass(frozen=True)
class Plot:
    title: str
    measure: Measure
    lines: Sequence[Line]
    signed: bool = False  # of differences, around zero

    @cached_property
    def scale(self) -> list[float]:
        """The axis's ticks. Rates always span 0 to 1, so that plots compare at a glance."""
        values = [0.0, *([1.0] if is_rate(self.measure) and not self.signed else [])]
        for line in self.lines:
            values += [end for end in (line.estimate.low, line.estimate.value, line.estimate.high) if end is not None]
        return round_scale(values)

    def x(self, value: float) -> str:
        return f"{100 * (value - self.scale[0]) / (self.scale[-1] - self.scale[0]):.2f}%"

    def tick(self, value: float) -> str:
        return f"{round(value * (100 if is_rate(self.measure) else 1), 6):z,g}"

    def text(self, line: Line) -> tuple[str, str]:
        """The figure, and what stands beside it in smaller type."""
        value, _, rest = (line.text or with_interval(line.estimate, self.measure, self.signed)).partition(" ")
        return value, rest


def round_scale(values: Sequence[float]) -> list[float]:
    """About five round ticks that span these values."""
    span = max(values) - min(values) or 1.0
    power = 10 ** math.floor(math.log10(span / 4))
    step = min(power * factor for factor in (1, 2, 2.5, 5, 10) if span / (power * factor) <= 4.001)
    first, last = math.floor(min(values) / step + 1e-9), math.ceil(max(values) / step - 1e-9)
    return [index * step for index in range(first, max(last, first + 1) + 1)]


def score_line(label: str, run: Run, measure: Measure, prefix: str = "", colour: int = 0) -> Line | None:
    if not (found := figure(run, measure, prefix)):
        return None
    names = BASELINES if measure.name == "accuracy" else ()
    marks = {name: run.metrics[key] for name in names if (key := metric_key(name, prefix)) in run.metrics}
    return Line(label, found, colour % COLOURS, marks)


def plotted(title: str, measure: Measure, lines: Sequence[Line | None]) -> list[Plot]:
    """A list of one plot, or an empty list if no line has a figure."""
    return [Plot(title, measure, drawn)] if (drawn := [line for line in lines if line]) else []


@dataclass(frozen=True)
class Chart(Curves):
    @cached_property
    def scales(self) -> list[list[float]]:
        points = [point for line in self.series.values() for point in line]
        return [round_scale([0.0, *(point[axis] for point in points)]) for axis in (0, 1)]

    def across(self, value: float) -> float:
        return self._placed(value, self.scales[0], LEFT, RIGHT)

    def up(self, value: float) -> float:
        return self._placed(value, self.scales[1], BOTTOM, TOP)

    @staticmethod
    def tick(value: float) -> str:
        return f"{round(value, 6):z,g}"

    @staticmethod
    def _placed(value: float, scale: Sequence[float], start: int, end: int) -> float:
        return round(start + (end - start) * (value - scale[0]) / (scale[-1] - scale[0]), 1)
