"""Line charts, such as a loss curve: where their points go. The template draws them as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.report import Curves
from harness.results.report.plots import round_scale

LEFT, RIGHT, TOP, BOTTOM = 52, 500, 10, 190  # of the drawing area, in the template's view box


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
