"""Two solutions of one problem, side by side."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import sympy as sp
from numpy.typing import ArrayLike

from pdedsl.analysis.fields import distance, outputs, quadrature
from pdedsl.analysis.members import Member
from pdedsl.analysis.scale_analysis import ScaleAnalysis
from pdedsl.arrays import Array
from pdedsl.engines.choice import choose_classical
from pdedsl.errors import UnsupportedError
from pdedsl.estimators.reference import MARGIN
from pdedsl.language.parameters import Fit, Span
from pdedsl.solution import Solution
from pdedsl.solver import solve

if TYPE_CHECKING:
    from pdedsl.results.figure import Figure


@dataclass(frozen=True, repr=False)
class Difference:
    first: Solution
    second: Solution

    @cached_property
    def distance(self) -> float:
        """The relative L2 distance, in units of the larger of the two."""
        compiled = self.first.compiled
        a, b = (
            outputs(s.compiled, s.field, quadrature(compiled)) for s in (self.first, self.second)
        )
        floors = ScaleAnalysis(compiled).floors
        return min(distance(a, b, floors), distance(b, a, floors))

    def evaluate(self, expr: sp.Expr, /, **coordinates: ArrayLike) -> Array:
        """The first less the second."""
        return self.first.evaluate(expr, **coordinates) - self.second.evaluate(expr, **coordinates)

    def plot(self, **fixed: float) -> "Figure":
        from pdedsl.results.plots import Layer, View, plot_layers

        problem = self.first.problem
        layers = [
            Layer(f"difference in {u.name}", partial(self.evaluate, u)) for u in problem.unknowns
        ]
        return plot_layers(layers, View(problem.system, fixed))


class Verification(Difference):
    """A solution, and one that was found independently."""

    @property
    def passed(self) -> bool:
        return max(self.distance, self.second.error_estimate) <= self.first.report.tol

    def __repr__(self) -> str:
        rows = [
            f"{s.report.method} error estimate: {s.error_estimate:.1e}"
            for s in (self.first, self.second)
        ]
        verdict = "agree" if self.passed else "are not shown to agree"
        return "\n".join(
            [
                *rows,
                f"relative L2 distance: {self.distance:.1e}",
                f"They {verdict} within the tolerance {self.first.report.tol:.1e}.",
            ]
        )


def verify(solution: Solution, seconds: float = 60, device: str = "auto") -> Verification:
    """Compare with the grid engine. Where that is no independent check, train another network.

    A family is compared at the middle of each `Span`.
    """
    problem, report = solution.problem, solution.report
    middles = {p: (v.lo + v.hi) / 2 for p, v in problem.parameters.items() if isinstance(v, Span)}
    if pinned := middles | {
        p: solution.parameters[p] for p, v in problem.parameters.items() if isinstance(v, Fit)
    }:
        member = Member(solution.field, problem.system.variables.dimension, list(middles.values()))
        problem = problem.with_parameters(pinned)
        solution = Solution(problem, member, report.model_copy(update={"standard_errors": ()}))
    start = None if problem.time or report.branch else solution  # to check this state, of several
    other = partial(
        solve,
        problem,
        report.tol / MARGIN,
        seconds,
        branch=report.branch or "maximal",
        start=start,
        device=device,
    )
    if report.method == "pinn" and not report.guided:
        with suppress(UnsupportedError):
            return Verification(solution, other(method=choose_classical(problem.system).name))
    return Verification(solution, other(seed=1, method="pinn"))
