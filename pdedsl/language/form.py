"""A problem with its parameters put in, and a real symbol for every derivative."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import sympy as sp
from sympy.core.function import AppliedUndef

from pdedsl import limits
from pdedsl.errors import ProblemError, UnsupportedError
from pdedsl.language.domains import Face
from pdedsl.language.expressions import differentiate, ordered, real_derivatives
from pdedsl.language.geometry import Geometry
from pdedsl.language.operators import dn
from pdedsl.language.printing import show, subscripted
from pdedsl.language.terms import NAME_THE_VALUE, SetExpr

Region = Literal["interior", "initial"] | tuple[Face, ...]


@dataclass(frozen=True, order=True)
class Jet:
    """A derivative of an unknown, with one order for each coordinate."""

    unknown: int
    orders: tuple[int, ...]


class Variables:
    """The real symbols of a form, and the translation of the user's expressions into them."""

    def __init__(
        self,
        space: tuple[sp.Symbol, ...],
        time: sp.Symbol | None,
        unknowns: Iterable[AppliedUndef],
        known: Mapping[sp.Expr, sp.Expr],
    ) -> None:
        """`known` holds the parameters, and unknowns that others have replaced."""
        self.declared = (*space, time) if time is not None else space
        self.dimension, self.evolves = len(space), time is not None
        self.unknowns, self.known = tuple(unknowns), dict(known)
        self.coordinates = tuple(sp.Dummy(x.name, real=True) for x in self.declared)
        self.normals = tuple(sp.Dummy(f"n_{x.name}", real=True) for x in space)
        self.jets: dict[sp.Symbol, Jet] = {}
        self._symbols: dict[Jet, sp.Symbol] = {}

    def symbol(self, jet: Jet) -> sp.Symbol:
        if jet not in self._symbols:
            names = [
                x.name for x, n in zip(self.declared, jet.orders, strict=True) for _ in range(n)
            ]
            symbol = sp.Dummy(subscripted(self.unknowns[jet.unknown].name, names), real=True)
            self._symbols[jet], self.jets[symbol] = symbol, jet
        return self._symbols[jet]

    def jets_in(self, *expressions: sp.Basic) -> list[sp.Symbol]:
        found = {a for expr in expressions for a in expr.free_symbols if a in self.jets}
        return sorted(found, key=self.jets.__getitem__)

    def space_order(self, symbol: sp.Symbol) -> int:
        return sum(self.jets[symbol].orders[: self.dimension])

    def time_order(self, symbol: sp.Symbol) -> int:
        return self.jets[symbol].orders[-1] if self.evolves else 0

    def translate(self, expr: sp.Basic) -> sp.Basic:
        """A user's expression in the form's symbols."""
        expr = expr.replace(lambda node: isinstance(node, sp.Sum), _summed)
        expr = real_derivatives(expr.replace(dn, self._along_normal).xreplace(self.known))
        limits.require_small(expr)
        if expr.has(sp.DiracDelta):
            raise UnsupportedError(f"{show(expr)} holds the derivative of a jump.", NAME_THE_VALUE)
        atoms = ordered(expr.atoms(AppliedUndef, sp.Derivative))
        names = {atom: self.symbol(self._jet(atom)) for atom in atoms}
        plain = expr.xreplace(names | dict(zip(self.declared, self.coordinates, strict=True)))
        if stray := ordered(plain.free_symbols - {*self.coordinates, *self.normals, *self.jets}):
            raise ProblemError(
                f"The symbol {stray[0]} in {show(expr)} is neither a coordinate nor a parameter.",
                f"Add parameters={{{stray[0]}: value}}. "
                "Symbols with one name but other assumptions are different symbols.",
            )
        return plain

    def _along_normal(self, expr: sp.Expr) -> sp.Expr:
        return sp.Add(*(n * differentiate(expr, x) for n, x in zip(self.normals, self.declared)))  # noqa: B905

    def _jet(self, atom: sp.Expr) -> Jet:
        function, variables = (atom.expr, atom.variables) if atom.is_Derivative else (atom, ())
        if function not in self.unknowns:
            raise ProblemError(
                f"{function} is not one of the unknowns {self.unknowns}.",
                "Use the unknown itself, with all its coordinates. Say where with On or initial.",
            )
        limits.require_at_most(len(variables), limits.DERIVATIVE_ORDER, "derivatives in one term")
        return Jet(self.unknowns.index(function), tuple(map(variables.count, self.declared)))


def _summed(total: sp.Sum) -> sp.Expr:
    count = sp.Mul(*(hi - lo + 1 for _, lo, hi in total.limits))
    if not count.is_Integer:
        raise UnsupportedError(f"{total} has no fixed number of terms.", "Truncate the sum.")
    limits.require_at_most(int(count), limits.EXPRESSION_NODES // 10, "terms of a sum")
    return limits.bounded(lambda: total.doit(deep=False), f"the sum {total}")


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
class Form:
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
        return [s for s in self.statements if s.region == "interior"]

    @property
    def time_orders(self) -> list[int]:
        """For each unknown, how many initial conditions it takes."""
        v = self.variables
        jets = v.jets_in(*(e for s in self.equations for e in s.expr.expressions))
        orders = [(v.jets[jet].unknown, v.time_order(jet)) for jet in jets]
        return [max((n for j, n in orders if j == i), default=0) for i in range(len(v.unknowns))]
