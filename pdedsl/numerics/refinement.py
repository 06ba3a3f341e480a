"""Solve on finer and finer meshes, and estimate the error by Richardson extrapolation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Protocol

from pdedsl.analysis.fields import Field, distance, outputs, sample_points
from pdedsl.analysis.scale_analysis import ScaleAnalysis
from pdedsl.errors import ProblemError
from pdedsl.numerics.tuning import TUNING
from pdedsl.numerics.work import SpentError, Work
from pdedsl.runtime.report import Reason


class NoSolutionError(ProblemError):
    """The discrete equations have no solution that Newton's method finds."""


class Hierarchy(Protocol):
    """Discretizations of one problem. Each has cells `ratio` times smaller than the last."""

    analysis: ScaleAnalysis
    work: Work
    ratio: float

    def fits(self, index: int) -> bool:
        """Whether this mesh is within the engine's limit of size."""

    def solve(self, index: int, start: Field | None, choose: bool) -> Field:
        """On this mesh. With `choose`, seek the extreme steady state, not one near `start`."""


@dataclass(frozen=True)
class Level:
    """A solution, its estimated error, and its distance from the last one."""

    index: int
    field: Field
    estimate: float
    change: float


def richardson_error(changes: Sequence[float], ratio: float) -> float:
    """The error of the finest level: d_n / (q - 1), with d_n = ‖u_n - u_(n-1)‖, q = d_(n-1) / d_n.

    q is at most ratio², since the schemes are of second order. A d_n far below that is luck.
    """
    if len(changes) < 2:
        return inf
    fastest = ratio**2
    q = min(max(changes[-2] / (changes[-1] + 1e-300), TUNING.least_ratio), fastest)
    return max(changes[-1], changes[-2] / fastest**2) / (q - 1)


class Refinement:
    """The levels of a hierarchy, as far as they can be had. `reason` then tells why they ended."""

    def __init__(self, hierarchy: Hierarchy, start: Field | None = None, first: int = 0) -> None:
        self.hierarchy = hierarchy
        self.start = start
        self.first = first
        self.reason: Reason = "stalled"

    def __iter__(self) -> Iterator[Level]:
        hierarchy, work = self.hierarchy, self.hierarchy.work
        compiled = hierarchy.analysis.compiled
        points = sample_points(compiled)
        field, values = self.start, None
        changes: list[float] = []
        failures: list[NoSolutionError] = []
        cost = seconds = 0.0
        for index in range(self.first, TUNING.most_levels):
            if not hierarchy.fits(index):
                break
            if not self._affordable(cost, seconds):
                self.reason = "budget"
                return
            done, began = work.done, work.budget.elapsed
            try:
                field = hierarchy.solve(index, field, choose=self.start is None)
            except SpentError:
                self.reason = "budget"
                return
            except NoSolutionError as error:
                failures.append(error)
                if len(failures) == TUNING.coarse_failures:
                    break
                cost = seconds = 0.0
                continue
            cost, seconds = work.done - done, work.budget.elapsed - began
            work.must_finish = False
            before, values = values, outputs(compiled, field, points)
            if before is not None:
                changes.append(distance(before, values, hierarchy.analysis.floors))
            estimate = richardson_error(changes, hierarchy.ratio)
            yield Level(index, field, estimate, changes[-1] if changes else inf)
            if len(changes) > 4 and min(changes[-3:]) > changes[-4]:
                break
        if values is None and failures:
            raise failures[-1]

    def _affordable(self, cost: float, seconds: float) -> bool:
        """Whether the level after one of this cost has a fair chance to finish."""
        work = self.hierarchy.work
        dimension = self.hierarchy.analysis.system.variables.dimension
        growth = self.hierarchy.ratio ** (dimension + 1) / 2
        in_time = not seconds or growth * seconds <= work.budget.seconds_left
        return in_time and work.done + growth * cost <= work.allowance
