"""Set-valued expressions, and inclusions between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import sympy as sp

from pdedsl.errors import ProblemError, UnsupportedError
from pdedsl.language.cells import PiecewiseMap
from pdedsl.language.expressions import as_expr, difference
from pdedsl.language.printing import Printable, show

NAME_THE_VALUE = (
    "Give the set-valued quantity its own unknown, as in Inclusion(e, u + heaviside(u)) or "
    "Inclusion(flux, sign(u.diff(x))), and use that unknown in an ordinary equation."
)


class _NotSingleValuedError(UnsupportedError, sp.SympifyError):
    """As a SympifyError it makes sympy's operators hand over to ours."""

    __str__ = ValueError.__str__

    def __init__(self, cause: str, fix: str) -> None:
        ValueError.__init__(self, f"{cause}\nFix: {fix}")


@dataclass(frozen=True)
class Term:
    """coefficient * graph(argument)"""

    coefficient: sp.Expr
    graph: PiecewiseMap
    argument: sp.Expr

    @property
    def expressions(self) -> list[sp.Basic]:
        return [self.coefficient, self.argument, *self.graph.expressions]

    @property
    def factor(self) -> sp.Expr:
        """The coefficient in the graph's variable, so that u*H(u) shows no jump."""
        return self.coefficient.xreplace({self.argument: self.graph.variable})

    @property
    def jumps(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The threshold and the signed height of each jump."""
        graph = self.graph
        heights = [
            (at, self.factor.xreplace({graph.variable: at}) * difference(right, left))
            for at, (left, right) in zip(graph.thresholds, graph.sides, strict=True)
            if left is not None and right is not None
        ]
        return [(at, height) for at, height in heights if not height.is_zero]


@dataclass(frozen=True, repr=False)
class SetExpr(Printable):
    """An ordinary expression plus graph terms. No sympy `Expr`, since F - F is not zero."""

    single: sp.Expr
    terms: tuple[Term, ...] = ()

    @staticmethod
    def of(value: Any, what: str) -> SetExpr:
        return value if isinstance(value, SetExpr) else SetExpr(as_expr(value, what))

    @property
    def expressions(self) -> list[sp.Basic]:
        return [self.single, *(expr for term in self.terms for expr in term.expressions)]

    def __add__(self, other: Any) -> SetExpr:
        other = SetExpr.of(other, "A summand")
        return SetExpr(self.single + other.single, self.terms + other.terms)

    def selection(self) -> sp.Expr:
        """The value between the jumps. It stands for the graph in a flux."""
        if any(sp.EmptySet in term.graph.values for term in self.terms):
            raise UnsupportedError(f"The flux {self} holds an obstacle.", NAME_THE_VALUE)
        return self.single + sum(t.coefficient * t.graph.selection(t.argument) for t in self.terms)

    def __mul__(self, other: Any) -> SetExpr:
        if isinstance(other, sp.MatrixBase):  # a conductivity times a gradient
            return self.selection() * other
        if isinstance(other, SetExpr):
            raise UnsupportedError(f"({self})*({other}) multiplies two graphs.", NAME_THE_VALUE)
        c = as_expr(other, "A factor")
        terms = tuple(replace(term, coefficient=c * term.coefficient) for term in self.terms)
        return SetExpr(c * self.single, terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> SetExpr:
        return self * -1

    def __pos__(self) -> SetExpr:
        return self

    def __sub__(self, other: Any) -> SetExpr:
        return self + -other

    def __rsub__(self, other: Any) -> SetExpr:
        return -self + other

    def __truediv__(self, other: Any) -> SetExpr:
        return self * (1 / as_expr(other, "A divisor"))

    def diff(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedError(f"{self} is set-valued and has no derivative.", NAME_THE_VALUE)

    def _sympy_(self, *_: Any) -> NoReturn:
        raise _NotSingleValuedError(
            f"{self} is set-valued: it can only be added, and scaled by an expression.",
            f"Write Inclusion(lhs, rhs) in place of Eq. Otherwise: {NAME_THE_VALUE}",
        )

    __pow__ = __rpow__ = __rtruediv__ = __abs__ = _sympy_

    def render(self, latex: bool, names: Mapping[PiecewiseMap, str] | None = None) -> str:
        text = "" if self.single == 0 and self.terms else show(self.single, latex)
        for term in self.terms:
            name = show(sp.Symbol((names or {}).get(term.graph, term.graph.name)), latex)
            minus = term.coefficient.could_extract_minus_sign()
            size = -term.coefficient if minus else term.coefficient
            factor = f"({show(size, latex)})" if size.is_Add else show(size, latex)
            factor = "" if size == 1 else factor + (r"\, " if latex else "*")
            sign = (" - " if minus else " + ") if text else "-" * minus
            text += f"{sign}{factor}{name}({show(term.argument, latex)})"
        return text


class Inclusion(Printable):
    """lhs ∈ rhs"""

    def __init__(self, lhs: Any, rhs: Any) -> None:
        self.lhs = SetExpr.of(lhs, "The left side of an Inclusion")
        self.rhs = SetExpr.of(rhs, "The right side of an Inclusion")

    def __bool__(self) -> NoReturn:
        raise TypeError("An Inclusion is symbolic and has no truth value.")

    def render(self, latex: bool, names: Mapping[PiecewiseMap, str] | None = None) -> str:
        relation = "=" if not (self.lhs.terms or self.rhs.terms) else r"\in" if latex else "∈"
        return f"{self.lhs.render(latex, names)} {relation} {self.rhs.render(latex, names)}"


def as_inclusion(equation: Any, what: str) -> Inclusion:
    """An `Eq` is an inclusion with no graph."""
    if isinstance(equation, Inclusion):
        return equation
    if isinstance(equation, sp.Eq):
        return Inclusion(equation.lhs, equation.rhs)
    raise ProblemError(
        f"{what} is {equation!r}, not an equation.",
        "Write sympy.Eq(lhs, rhs) or Inclusion(lhs, rhs). Python's == does not make an equation.",
    )
