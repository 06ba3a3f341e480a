"""A problem with its parameters put in: signed statements, each on its region."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import sympy as sp

from pdedsl.arrays import Array, Mask
from pdedsl.geometry.shapes import Geometry
from pdedsl.ir.regions import Region
from pdedsl.ir.variables import Variables
from pdedsl.language.terms import SetExpr

SLACK = 1e-4  # rounded points on the boundary still count as inside


@dataclass(frozen=True)
class Statement:
    """0 ∈ expr on a region, signed so that its leading derivative dissipates.

    `resisting` marks the graph terms whose rising jumps oppose a change of their own argument.
    """

    label: str
    region: Region
    expr: SetExpr
    lead: sp.Symbol | None = None
    resisting: tuple[bool, ...] = ()


@dataclass(frozen=True)
class System:
    """`geometry` is where to solve, and `window` where the answer is wanted: less, for Space."""

    variables: Variables
    statements: tuple[Statement, ...]
    geometry: Geometry | None
    window: Geometry | None
    span: tuple[float, float] | None
    periodic: tuple[int, ...]
    outputs: tuple[sp.Expr, ...]

    @property
    def equations(self) -> list[Statement]:
        return [s for s in self.statements if s.region.kind == "interior"]

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """The ends of each coordinate, as far as the answer is wanted."""
        space = zip(self.window.lo, self.window.hi, strict=True) if self.window else ()
        return [*space, *self.variables.family, *([self.span] if self.span else [])]

    def contains(self, points: Array) -> Mask:
        """Whether the answer is wanted at each row. A periodic coordinate may have any value."""
        known, (lo, hi) = np.asarray(np.isfinite(points).all(1)), np.array(self.ranges).T
        points, wraps = np.where(known[:, None], points, lo), list(self.periodic)
        points[:, wraps] = lo[wraps] + (points - lo)[:, wraps] % (hi - lo)[wraps]
        known &= (np.abs(points - (lo + hi) / 2) <= (1 + SLACK) * (hi - lo) / 2).all(1)
        if self.window:
            known &= self.window.contains(points[:, : self.window.dimension], slack=SLACK)
        return known

    @property
    def time_orders(self) -> list[int]:
        """For each unknown, how many initial conditions it takes."""
        v = self.variables
        jets = v.jets_in(*(e for s in self.equations for e in s.expr.expressions))
        orders = [(v.jets[jet].unknown, v.time_order(jet)) for jet in jets]
        return [max((n for j, n in orders if j == i), default=0) for i in range(len(v.unknowns))]
