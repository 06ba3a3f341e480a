"""The grid engine as an independent check of a network."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import hypot, inf

import numpy as np
import torch
from torch import Tensor

from pdedsl.budget import Budget
from pdedsl.compiler.compile import CompiledProblem, compile_problem
from pdedsl.compiler.operators import Channel
from pdedsl.errors import ProblemError
from pdedsl.field import Field, distance, outputs
from pdedsl.grid.engine import Grid, Level
from pdedsl.language.comparison import why_no_comparison
from pdedsl.language.geometry import Array
from pdedsl.language.parameters import Span
from pdedsl.language.problem import Problem

WORK = 12_000  # about as many milliseconds
MARGIN = 4  # the grid aims this many times below the tolerance
FAR = 0.02  # a steady network this far from the grid may have found another solution


def share(seconds: float) -> float:
    """The part of a budget that a referee may take. Of a short one it needs more."""
    return max(0.15 * seconds, min(0.3 * seconds, 1.0))


class Member(Field):
    """One member of a family: a field with its `Span` parameters set."""

    def __init__(self, family: Field, axis: int, values: list[float]) -> None:
        super().__init__()
        self.family, self.axis, self.values = family, axis, values

    def jets(self, points: Tensor, channels: Sequence[Channel]) -> list[Tensor]:
        n, values = self.axis, points.new_tensor(self.values).expand(len(points), -1)
        zeros = (0,) * len(self.values)
        wide = [
            Channel(c.unknown, tuple((o[:n] + zeros + o[n:], w) for o, w in c.operator))
            for c in channels
        ]
        return self.family.read(torch.cat([points[:, :n], values, points[:, n:]], 1), wide)


@dataclass(frozen=True)
class Reference:
    """A grid solution at some points, with `Span` parameters among their columns."""

    points: Tensor
    values: Array
    floors: Array
    error: float


@dataclass
class Findings:
    """What a referee has found. `obstacle` tells why it has no reference."""

    references: list[Reference] = field(default_factory=list)
    fitted: list[float] | None = None
    tries: int = 0
    obstacle: str = ""


class Referee:
    """With `chooses`, a steady grid seeks the extreme solution itself, where comparison holds."""

    def __init__(
        self,
        problem: Problem,
        compiled: CompiledProblem,
        tol: float,
        budget: Budget,
        findings: Findings,
        chooses: bool,
    ) -> None:
        self.problem, self.compiled, self.tol, self.budget = problem, compiled, tol, budget
        self.findings, self.form = findings, compiled.form
        self.follows = not (self.form.span or (chooses and not why_no_comparison(self.form)))

    def estimate(self, field: Field, own: float) -> float:
        """The distance from the grid, as far as the grid is fine enough to tell. Else `own`."""
        found, gaps = self.findings, self._gaps(field)
        elsewhere = (
            self.follows and found.tries < 4 and max((d for d, _ in gaps), default=inf) > FAR
        )
        if found.fitted != field.fitted or elsewhere:
            self._consult(field)
        ranges = [(max(d * d - e * e, 0) ** 0.5, hypot(d, e)) for d, e in self._gaps(field)]
        lo, hi = np.max(ranges, 0) if ranges else (0, inf)
        return float(np.clip(own, lo, hi))

    def bound(self, field: Field) -> float:
        """An error that the field is known not to exceed."""
        current = self.findings.fitted == field.fitted
        return max((d + e for d, e in self._gaps(field) if current), default=inf)

    def check(self, field: Field) -> tuple[float, float] | None:
        """The largest distance from a grid solution, and the error of that."""
        return max(self._gaps(field), default=None)

    def _gaps(self, field: Field) -> list[tuple[float, float]]:
        return [
            (distance(outputs(self.compiled, field, r.points), r.values, r.floors), r.error)
            for r in self.findings.references
        ]

    def _consult(self, field: Field) -> None:
        found, budget, axis = self.findings, self.budget, self.form.variables.dimension
        found.fitted, found.tries, found.references = field.fitted, found.tries + 1, []
        family = self.form.variables.family
        members = [
            [lo + s * (hi - lo) for lo, hi in family] for s in (0.5, 0, 1)[: 3 if family else 1]
        ]
        left = budget.seconds_left + budget.reserve - 0.2
        seconds = min(share(budget.seconds), left) / len(members)
        work = min(WORK, 500 + 10 * budget.limit) / len(members) / found.tries
        for values in members:
            try:
                grid, level = self._solve(field, values, Budget(seconds, None), work)
            except ProblemError as refusal:
                found.references, found.obstacle = [], str(refusal).splitlines()[0]
                return
            if level is None or level.change == inf:
                found.references, found.obstacle = [], "The grid engine had too little time."
                return
            error = level.estimate if level.estimate < inf else level.change
            columns = grid.points.new_tensor(values).expand(len(grid.points), -1)
            points = torch.cat([grid.points[:, :axis], columns, grid.points[:, axis:]], 1)
            found.references.append(Reference(points, level.values, grid.floors, error))

    def _solve(
        self, field: Field, values: list[float], budget: Budget, work: float
    ) -> tuple[Grid, Level | None]:
        """The grid solution with these values of the `Span` parameters, and the fitted ones."""
        v, compiled = self.form.variables, self.compiled
        if values or v.fitted:
            spans = [p for p, given in self.problem.parameters.items() if isinstance(given, Span)]
            pinned = dict(zip([*spans, *v.fitted], [*values, *field.fitted], strict=True))
            compiled = compile_problem(self.problem.with_parameters(pinned), compiled.side)
        grid, level = Grid(compiled, budget, work), None
        for level in grid.levels(Member(field, v.dimension, values) if self.follows else None):
            if level.estimate <= self.tol / MARGIN:
                break
        return grid, level
