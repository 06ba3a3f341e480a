"""Solve on finer and finer meshes, and estimate the error by Richardson extrapolation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Protocol

from pdedsl.analysis.fields import Field, distance, outputs
from pdedsl.analysis.scale_analysis import ScaleAnalysis
from pdedsl.arrays import Array
from pdedsl.numerics.tuning import TUNING
from pdedsl.numerics.work import SpentError, Work
from pdedsl.runtime.report import Reason


class NoSolutionError(Exception):
    """The discrete equations have no solution that Newton's method finds."""


class Hierarchy(Protocol):
    """Discretizations of one problem. From each to the next, the error falls by ratio² at best."""

    analysis: ScaleAnalysis
    work: Work
    ratio: float
    unresolved: str | None  # why no mesh can be trusted

    def fits(self, index: int) -> bool:
        """Whether this mesh is within the engine's limit of size."""

    def least_error(self, change: float) -> float:
        """What the estimate must not fall below, after this change from the mesh before."""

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
    """The levels of a hierarchy, as far as they can be had. `reason` then tells why they ended.
    If that is "failed", `failure` says more.

    A second iteration goes on from the last level, as it may with more work allowed.
    """

    def __init__(self, hierarchy: Hierarchy, start: Field | None = None, first: int = 0) -> None:
        self.hierarchy = hierarchy
        self.start = start
        self.first = first
        self.reason: Reason = "stalled"
        try:
            self.failure = "Even the coarsest mesh is too large." * (not hierarchy.fits(first))
        except NoSolutionError as error:
            self.failure = str(error)
        self.last: Level | None = None
        self._values: Array | None = None
        self._changes: list[float] = []
        self._work = 0.0  # of the last level
        self._seconds = 0.0

    def __iter__(self) -> Iterator[Level]:
        failures: list[NoSolutionError] = []
        self.reason = "failed" if self.failure else "stalled"
        if self.failure:
            return
        for index in range(self.last.index + 1 if self.last else self.first, TUNING.most_levels):
            if self._diverges() or not self.hierarchy.fits(index):
                break
            try:
                self.last = self._solve(index)
            except SpentError:
                self.reason = "budget"
                return
            except NoSolutionError as error:
                failures.append(error)
                if len(failures) == TUNING.coarse_failures:
                    break
                self._work = self._seconds = 0.0
                continue
            failures.clear()
            yield self.last
            if self.hierarchy.unresolved:
                self.reason = "failed"
                self.failure = self.hierarchy.unresolved
                return
        if failures:
            self.reason = "failed"
            self.failure = str(failures[-1])

    def _solve(self, index: int) -> Level:
        hierarchy, work = self.hierarchy, self.hierarchy.work
        work.require_more()
        if not self._affordable():
            raise SpentError
        done, began = work.done, work.budget.elapsed
        start = self.last.field if self.last else self.start
        field = hierarchy.solve(index, start, choose=self.start is None)
        self._work = work.done - done
        self._seconds = work.budget.elapsed - began
        compiled, changes = hierarchy.analysis.compiled, self._changes
        values = outputs(compiled, field)
        if self._values is not None:
            changes.append(distance(self._values, values, hierarchy.analysis.floors))
        self._values = values
        estimate = richardson_error(changes, hierarchy.ratio)
        if changes:
            estimate = max(estimate, hierarchy.least_error(changes[-1]))
        return Level(index, field, estimate, changes[-1] if changes else inf)

    def _diverges(self) -> bool:
        changes = self._changes
        return len(changes) > 4 and min(changes[-3:]) > changes[-4]

    def _affordable(self) -> bool:
        """Whether the next level has a fair chance to finish."""
        work = self.hierarchy.work
        dimension = self.hierarchy.analysis.system.variables.dimension
        growth = self.hierarchy.ratio ** (dimension + 1) / 2
        in_time = not self._seconds or growth * self._seconds <= work.budget.seconds_left
        return in_time and work.done + growth * self._work <= work.allowance
