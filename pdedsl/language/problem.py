"""A whole problem, as the user states it."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from pdedsl import limits
from pdedsl.errors import ProblemError
from pdedsl.language.domains import Domain, On, Periodic, as_range, show_range
from pdedsl.language.expressions import as_expr, as_symbol, ordered
from pdedsl.language.graph import Graph
from pdedsl.language.lower import lower
from pdedsl.language.printing import Printable, show
from pdedsl.language.terms import as_inclusion


class Problem(Printable):
    """Equations and inclusions with their data. Everything is checked here, at declaration.

    With no `time` the problem is steady, and with no `domain` it is an ODE.
    `tol` is the relative L2 error that `solve` aims at unless it is given another.
    """

    def __init__(
        self,
        *equations: Any,
        domain: Domain | None = None,
        time: tuple[Any, Any, Any] | None = None,
        initial: Mapping[Any, Any] | None = None,
        boundary: Iterable[On | Periodic] | On | Periodic = (),
        parameters: Mapping[Any, Any] | None = None,
        tol: float | None = None,
    ) -> None:
        if len(equations) == 1 and isinstance(equations[0], list | tuple):
            equations = tuple(equations[0])
        limits.require_at_most(len(equations), limits.UNKNOWNS, "equations")
        self.equations = tuple(as_inclusion(e, f"Equation {n}") for n, e in enumerate(equations, 1))
        if not isinstance(domain, Domain) and (domain is not None or time is None):
            raise ProblemError(
                f"The domain is {domain!r}.", "Give a Box, Ball or Space, or only time for an ODE."
            )
        self.domain = domain
        self.time = as_range(time, "time") if time is not None else None
        self.initial = {
            as_expr(key, "A key of initial"): as_expr(value, f"The initial value of {show(key)}")
            for key, value in _mapping(initial, "initial").items()
        }
        self.boundary = tuple(boundary) if isinstance(boundary, Iterable) else (boundary,)
        for item in self.boundary:
            if not isinstance(item, On | Periodic):
                raise ProblemError(
                    f"boundary holds {item!r}.", "Use On(where, ...) or Periodic(x)."
                )
        self.parameters = self._read_parameters(_mapping(parameters, "parameters"))
        if tol is not None and not (isinstance(tol, int | float) and 0 < tol < 1):
            raise ProblemError(f"tol is {tol!r}.", "Give a relative error between 0 and 1.")
        self.tol = tol
        self.unknowns = self._find_unknowns()
        self.form = lower(self)

    @property
    def coordinates(self) -> tuple[sp.Symbol, ...]:
        """Space first, then time."""
        return (self.domain.coordinates if self.domain else ()) + (self.time or ())[:1]

    def _read_parameters(self, given: Mapping[Any, Any]) -> dict[sp.Symbol, sp.Expr]:
        values = {
            as_symbol(p, "A parameter"): as_expr(v, f"The value of {p}") for p, v in given.items()
        }
        names = [symbol.name for symbol in (*self.coordinates, *values)]
        for name in names:
            if names.count(name) > 1:
                raise ProblemError(
                    f"{name} is declared twice as a coordinate or a parameter.", "Rename one."
                )
        for _ in values:  # one parameter may be given in terms of others
            values = {
                p: as_expr(v.xreplace(values), f"The value of {p}") for p, v in values.items()
            }
        for p, value in values.items():
            if not value.is_number or value.is_extended_real is False:
                raise ProblemError(f"The parameter {p} is {show(value)}.", "Give a real number.")
            for fact in ("positive", "negative", "nonnegative", "nonpositive"):
                if getattr(p, f"is_{fact}") and not getattr(value, f"is_extended_{fact}"):
                    raise ProblemError(
                        f"The parameter {p} is {show(value)}, but was declared {fact}.",
                        "Change the value or the symbol's assumptions.",
                    )
        return values

    def _find_unknowns(self) -> tuple[AppliedUndef, ...]:
        parts = [e for eq in self.equations for side in (eq.lhs, eq.rhs) for e in side.expressions]
        unknowns = tuple(ordered(sp.Tuple(*parts).atoms(AppliedUndef)))
        for u in unknowns:
            if ordered(u.args) != ordered(self.coordinates):
                raise ProblemError(
                    f"The unknown {u} does not depend on exactly the coordinates "
                    f"{self.coordinates} of the domain and the time.",
                    "Use the same symbols, with the same assumptions, in both places.",
                )
        if (
            not unknowns
            or len({u.name for u in unknowns}) != len(unknowns)
            or len(unknowns) != len(self.equations)
        ):
            raise ProblemError(
                f"There are {len(self.equations)} equations for the unknowns {unknowns}.",
                "Give one equation for each unknown. Conditions go in initial and boundary.",
            )
        return unknowns

    def graph_names(self) -> dict[Graph, str]:
        """A distinct name for each graph of the problem."""
        conditions = [item.condition for item in self.boundary if isinstance(item, On)]
        sides = [side for e in (*self.equations, *conditions) for side in (e.lhs, e.rhs)]
        graphs = list(dict.fromkeys(term.graph for side in sides for term in side.terms))
        alike = {g: [other for other in graphs if other.name == g.name] for g in graphs}
        return {
            g: g.name + (str(alike[g].index(g) + 1) if len(alike[g]) > 1 else "") for g in graphs
        }

    def render(self, latex: bool) -> str:
        def words(text: str) -> str:
            return rf"\quad \text{{{text} }}" if latex else f"  {text} "

        names = self.graph_names()
        lines = [equation.render(latex, names) for equation in self.equations]
        if self.domain:
            lines.append(words("in") + self.domain.render(latex))
        if self.time:
            lines.append(words("for") + show_range(self.time, latex))
            start = words("at") + " = ".join(show(part, latex) for part in self.time[:2])
            lines += [
                f"{show(k, latex)} = {show(v, latex)}{start}" for k, v in self.initial.items()
            ]
        lines += [item.render(latex, names) for item in self.boundary]
        lines += [graph.render(latex, name) for graph, name in names.items()]
        lines += [f"{show(p, latex)} = {show(v, latex)}" for p, v in self.parameters.items()]
        if latex:
            return r"\begin{aligned} &" + r" \\ &".join(lines) + r" \end{aligned}"
        return "\n".join(lines)


def _mapping(value: Any, what: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ProblemError(f"{what} is {value!r}.", f"Give a dict: {what}={{key: value}}.")
    return value or {}
