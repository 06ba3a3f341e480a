"""A solved problem."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
import torch
from numpy.typing import ArrayLike

from pdedsl.compiler.compile import Readout
from pdedsl.field import Field
from pdedsl.language.expressions import as_expr
from pdedsl.language.geometry import Array
from pdedsl.language.problem import Problem
from pdedsl.report import Report
from pdedsl.results import points, storage

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Solution:
    def __init__(self, problem: Problem, field: Field, report: Report) -> None:
        self.problem, self.field, self.report = problem, field.cpu(), report

    @property
    def converged(self) -> bool:
        """Whether the error estimate is within the tolerance."""
        return self.report.converged

    @property
    def error_estimate(self) -> float:
        """The estimated relative L2 error, of the unknown that has the largest."""
        return self.report.estimate

    @property
    def parameters(self) -> dict[sp.Symbol, float]:
        return {p: float(value) for p, value in self.problem.parameters.items()}

    def evaluate(self, expr: Any, /, **coordinates: ArrayLike) -> Array:
        """An expression of the unknowns and their derivatives, broadcast over the coordinates.

        Points outside the domain or the time span give NaN: nothing was solved there.
        """
        form = self.problem.form
        plain = form.variables.translate(self._own(as_expr(expr, "The expression")))
        readout, columns = Readout([plain], form.variables), points.broadcast(form, coordinates)
        values = np.full(columns[0].size, np.nan)
        for part, rows in points.chunks(columns):
            inside = form.contains(rows)
            with torch.no_grad():
                values[part][inside] = readout(self.field.jets, torch.from_numpy(rows[inside]))[0]
        return values.reshape(columns[0].shape)

    def plot(self) -> "Figure":
        """Curves, a space-time map or panels, whichever suits the problem's dimension."""
        from pdedsl.results.plots import plot_solution  # matplotlib is slow to import

        return plot_solution(self)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a folder that `load` reads without the problem file."""
        storage.write(Path(path), self.problem, self.field, self.report, overwrite)

    def _own(self, expr: sp.Expr) -> sp.Expr:
        """Match symbols and unknowns by name: after `load`, nobody recalls their assumptions."""
        symbols = {a.name: a for a in (*self.problem.coordinates, *self.problem.parameters)}
        expr = expr.xreplace({a: symbols.get(a.name, a) for a in expr.free_symbols})
        unknowns = {(u.name, u.args): u for u in self.problem.unknowns}
        atoms = expr.atoms(sp.core.function.AppliedUndef)
        return expr.xreplace({u: unknowns.get((u.name, u.args), u) for u in atoms})

    def __repr__(self) -> str:
        return str(self.report)


def load(path: str | PathLike[str]) -> Solution:
    """Read a saved solution. No code runs, and no problem file is needed."""
    return Solution(*storage.read(Path(path)))
