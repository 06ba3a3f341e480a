"""A solved problem."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
import torch
from numpy.typing import ArrayLike
from sympy.core.function import AppliedUndef

from pdedsl.compiler.compile import CompiledProblem, Readout, compile_problem
from pdedsl.errors import ProblemError
from pdedsl.field import Field, sample_points
from pdedsl.language.comparison import why_no_comparison
from pdedsl.language.expressions import as_expr
from pdedsl.language.geometry import Array, Mask
from pdedsl.language.parameters import fixed_values
from pdedsl.language.problem import Problem
from pdedsl.language.terms import SetExpr
from pdedsl.report import Report
from pdedsl.results import export, files, fronts, points, storage
from pdedsl.results.selection import Selector, find_term, graph_terms

if TYPE_CHECKING:
    from xarray import Dataset

    from pdedsl.results.figure import Figure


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
    def stable(self) -> bool | None:
        """Whether small disturbances die out. Known for the steady states of `solve_all`."""
        return self.report.stable

    @property
    def parameters(self) -> dict[sp.Symbol, float]:
        """The fixed and the fitted parameters."""
        fitted = dict(zip(self.problem.form.variables.fitted, self.field.fitted, strict=True))
        fixed = {
            p: value.subs(fitted) for p, value in fixed_values(self.problem.parameters).items()
        }
        return {p: float(value) for p, value in fixed.items() if value.is_number} | fitted

    @property
    def standard_errors(self) -> dict[sp.Symbol, float]:
        """Of the fitted parameters."""
        return dict(
            zip(self.problem.form.variables.fitted, self.report.standard_errors, strict=True)
        )

    @cached_property
    def compiled(self) -> CompiledProblem:
        return compile_problem(
            self.problem, "upper" if self.report.branch == "minimal" else "lower"
        )

    @cached_property
    def selectors(self) -> list[Selector]:
        """One for each graph term."""
        form = self.problem.form
        return [
            Selector(form, self.field, place, self.error_estimate) for place in graph_terms(form)
        ]

    def evaluate(self, expr: Any, /, **coordinates: ArrayLike) -> Array:
        """An expression of the unknowns and their derivatives, broadcast over the coordinates.

        Points outside the domain or the time span give NaN: nothing was solved there.
        """
        readout = self._readout([expr])
        return self._map(
            lambda rows: readout(self.field.read, torch.from_numpy(rows))[0].numpy(), coordinates
        )

    def selection(self, term: Any = None, /, **coordinates: ArrayLike) -> Array:
        """The d ∈ f(u) that the solution uses. A problem's only graph term may be left out."""
        return self._map(self._selector(term).selection, coordinates)

    def contact(self, term: Any = None, /, **coordinates: ArrayLike) -> Mask:
        """Where the argument of f(u) rests on a threshold: a dead core, or a stick zone."""
        return self._map(self._selector(term).contact, coordinates) == 1

    def free_boundary(self, term: Any = None, /, **fixed: float) -> Array | list[Array]:
        """Where the argument of f(u) leaves or crosses a threshold.

        With one coordinate left free, the sorted points. With two, curves of shape (N, 2).
        """
        return fronts.free_boundary(self._selector(term), fixed)

    def extinction_time(self, term: Any = None, /, **spans: float) -> float | None:
        """The time from which the contact set is the whole domain, or None if it never is."""
        form, v = self.problem.form, self.problem.form.variables
        places = sample_points(self.compiled, 2048).numpy()[:, : v.dimension].T
        given = dict(zip((x.name for x in v.declared), places, strict=False)) | spans
        columns = points.broadcast(form, given | {v.declared[-1].name: 0.0})
        return fronts.extinction_time(
            form, self._selector(term).contact, np.column_stack(columns)[:, :-1]
        )

    def to_xarray(self, *expressions: Any, **coordinates: ArrayLike) -> "Dataset":
        """The unknowns, or these expressions, on a grid. A coordinate is a number or an array."""
        return export.dataset(self, expressions or self.problem.unknowns, coordinates)

    def to_module(self, *expressions: Any) -> torch.nn.Module:
        """A copy that maps points (N, coordinates) to columns: the unknowns, or these."""
        return export.Module(
            deepcopy(self.field), self._readout(expressions or self.problem.unknowns)
        )

    def plot(self, **fixed: float) -> "Figure":
        """Curves, a space-time map or panels, whichever suits the free coordinates."""
        from pdedsl.results.plots import plot_solution  # matplotlib is slow to import

        return plot_solution(self, fixed)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a folder that `load` reads without the problem file."""
        with files.claim(Path(path), overwrite):
            storage.write(Path(path), self.problem, self.field, self.report)

    def summary(self) -> dict[str, Any]:
        """The report as JSON data. A number that is not finite is None."""

        def named(values: dict[Any, float]) -> dict[str, float | None]:
            return {str(key): x if np.isfinite(x) else None for key, x in values.items()}

        return {
            "converged": self.converged,
            **named({"error_estimate": self.error_estimate}),
            **self.report.model_dump(
                include={"method", "tol", "reason", "steps", "seconds", "basis", "branch", "stable"}
            ),
            "parameters": named(self.parameters),
            "standard_errors": named(self.standard_errors),
        }

    def _map(self, function: Callable[[Array], Any], coordinates: dict[str, ArrayLike]) -> Array:
        form = self.problem.form
        columns = points.broadcast(form, coordinates)
        values = np.full(columns[0].size, np.nan)
        with torch.no_grad():
            for part, rows in points.chunks(columns):
                if (inside := form.contains(rows)).any():
                    values[part][inside] = function(rows[inside])
        return values.reshape(columns[0].shape)

    def _readout(self, expressions: Sequence[Any]) -> Readout:
        v = self.problem.form.variables
        if v.family and any(expr is sp.S.Zero for expr in expressions):
            raise ProblemError(
                "The expression is 0. sympy makes that of u.diff(p), unless p is an argument of u.",
                "Write sympy.Derivative(u, p).",
            )
        return Readout(
            [v.translate(self._own(as_expr(e, "The expression"))) for e in expressions], v
        )

    def _selector(self, term: Any) -> Selector:
        if term is not None:
            given = SetExpr.of(term, "The term")
            names = {
                a: self._own(a)
                for t in given.terms
                for a in sp.Tuple(*t.graph.expressions).free_symbols
            }
            terms = (
                self._own(t.coefficient) * t.graph.substitute(names)(self._own(t.argument))
                for t in given.terms
            )
            term = sum(terms, SetExpr(self._own(given.single)))
        form = self.problem.form
        return Selector(form, self.field, find_term(form, term), self.error_estimate)

    def _own(self, expr: sp.Expr) -> sp.Expr:
        """Match symbols and unknowns by name: after `load`, nobody recalls their assumptions."""
        symbols = {a.name: a for a in (*self.problem.coordinates, *self.problem.parameters)}
        expr = expr.xreplace({a: symbols.get(a.name, a) for a in expr.free_symbols})
        unknowns = {(u.name, u.args): u for u in self.problem.unknowns}
        return expr.xreplace(
            {u: unknowns.get((u.name, u.args), u) for u in expr.atoms(AppliedUndef)}
        )

    def __repr__(self) -> str:
        lines, ordered = [str(self.report)], not why_no_comparison(self.problem.form)
        if self.report.branch and ordered:
            lines.append(
                f"This is the {self.report.branch} solution. "
                "There may be others: see bracket and solve_all."
            )
        elif self.report.branch:
            lines.append(
                f"This is the {self.report.branch} branch of the regularization. "
                "With no comparison principle, it need not bound other solutions."
            )
        elif ordered and not self.compiled.one_sided:
            lines.append("The solution is unique: the graphs rise, and comparison holds.")
        if self.stable is not None:
            lines.append(f"This steady state is {'stable' if self.stable else 'unstable'}.")
        lines += [
            f"{p} = {self.parameters[p]:.6g} ± {error:.2g}"
            for p, error in self.standard_errors.items()
        ]
        return "\n".join(lines)


def load(path: str | PathLike[str]) -> Solution:
    """Read a saved solution. No code runs, and no problem file is needed."""
    return Solution(*storage.read(Path(path)))
