"""Set-valued maps of one real variable."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import sympy as sp

from pdedsl import limits
from pdedsl.errors import ProblemError, UnsupportedError
from pdedsl.language.expressions import (
    as_expr,
    as_symbol,
    difference,
    expand_sums,
    one_sided_limit,
    sign_of,
)
from pdedsl.language.partition import Partition
from pdedsl.language.printing import Printable, show
from pdedsl.language.terms import SetExpr, Term

Value: TypeAlias = sp.Expr | sp.Set
Piece: TypeAlias = tuple[Value, sp.Basic]


class Graph(Printable):
    """A set-valued map: `Graph(s, (value, condition), ...)`.

    The conditions must cover the real line exactly once; a last `True` takes what is left.
    `values` alternates between the open intervals and the `thresholds` that separate them.
    """

    variable: sp.Symbol
    thresholds: tuple[sp.Expr, ...]
    values: tuple[Value, ...]
    name: str

    def __init__(self, variable: sp.Symbol, *pieces: tuple[Any, Any], name: str = "f") -> None:
        s = as_symbol(variable, "The first argument of Graph")
        limits.require_at_most(len(pieces), limits.PIECES, "pieces")
        checked = [_read_piece(s, piece, number) for number, piece in enumerate(pieces, 1)]
        real = sp.Dummy(s.name, real=True)
        checked = [(expand_sums(v).xreplace({s: real}), c.xreplace({s: real})) for v, c in checked]
        line = Partition(real, [part for piece in checked for part in piece])
        values = [line.resolve(_owner(line, checked, at), at) for at in line.positions]
        self._fill(real, line.thresholds, values, name)
        self.variable, self.values = s, tuple(v.xreplace({real: s}) for v in self.values)

    @classmethod
    def from_cells(
        cls, s: sp.Symbol, thresholds: Sequence[sp.Expr], values: Sequence[Value], name: str = "f"
    ) -> Graph:
        """The graph with these increasing thresholds and alternating values."""
        graph = cls.__new__(cls)
        graph._fill(s, thresholds, values, name)
        return graph

    @classmethod
    def from_expr(cls, expr: Any, variable: sp.Symbol, name: str = "f") -> Graph:
        """The graph of a sympy expression, with each jump filled by an interval."""
        s = as_symbol(variable, "The graph's variable")
        thresholds, branches = cut_expression(as_expr(expr, "The graph's expression"), s)
        values = [branches[0]]
        for at, (left, right) in zip(thresholds, pairwise(branches), strict=True):
            sides = ((left, -1), (right, 1))
            ends = [one_sided_limit(e, s, at, side) for e, side in sides if e is not sp.EmptySet]
            values += [hull(*ends), right]
        return cls.from_cells(s, thresholds, values, name)

    def _fill(
        self, s: sp.Symbol, thresholds: Sequence[sp.Expr], values: Sequence[Value], name: str
    ) -> None:
        cuts: list[sp.Expr] = []
        kept = [values[0]]
        for at, point, right in zip(thresholds, values[1::2], values[2::2], strict=True):
            point = point.xreplace({s: at})
            if kept[-1] != right or right.xreplace({s: at}) != point:
                cuts.append(at)
                kept += [point, right]
        self.variable, self.thresholds, self.values, self.name = s, tuple(cuts), tuple(kept), name
        for a, b in pairwise(cuts):
            if sign_of(b - a) in (-1, 0):
                raise ProblemError(
                    f"The thresholds {show(a)} and {show(b)} of {name} are out of order.",
                    "Check the parameters: each piece needs an interval of positive length.",
                )
        self._check_domain()

    def _check_domain(self) -> None:
        """sympy turns Interval(1, 0) into EmptySet, so a reversed interval shows as a hole."""
        s = self.variable
        filled = [at for at, value in enumerate(self.values) if value is not sp.EmptySet]
        if not filled:
            raise ProblemError("The graph is empty everywhere.", "Give it at least one value.")
        holes = [at for at in range(filled[0], filled[-1]) if at not in filled]
        for end, outward in ((filled[0], -1), (filled[-1], 1)):
            if end % 2 == 0 and end + outward in range(len(self.values)):
                edge = self.thresholds[(end + outward) // 2]
                limit = one_sided_limit(bounds(self.values[end])[0], s, edge, -outward)
                holes += [] if limit.is_infinite else [end + outward]
        if holes:
            raise ProblemError(
                f"The piece for {_place(s, self.thresholds, holes[0])} is empty. "
                "A reversed Interval(hi, lo) is empty.",
                "Write Interval(lo, hi) with lo <= hi. Use EmptySet only beyond the graph's ends.",
            )

    def cell(self, position: int) -> tuple[sp.Expr, sp.Expr]:
        """The ends of the interval, or twice the threshold, at a position in `values`."""
        return _cell(self.thresholds, position)

    @cached_property
    def sides(self) -> tuple[tuple[sp.Expr | None, sp.Expr | None], ...]:
        """At each threshold, the limits of the infimum from the left and from the right."""

        def limit(value: Value, at: sp.Expr, side: int) -> sp.Expr | None:
            if value is sp.EmptySet:
                return None
            return one_sided_limit(bounds(value)[0], self.variable, at, side)

        cells = zip(self.thresholds, pairwise(self.values[::2]), strict=True)
        return tuple((limit(left, at, -1), limit(right, at, 1)) for at, (left, right) in cells)

    def selection(self, argument: sp.Expr) -> sp.Expr:
        """One value of f(argument), continued beyond the graph's ends by its end pieces."""
        cells = zip(self.values[::2], (*self.thresholds, sp.oo), strict=True)
        *pieces, (last, _) = [(bounds(v)[0], end) for v, end in cells if v is not sp.EmptySet]
        cases = sp.Piecewise(*((v, self.variable <= end) for v, end in pieces), (last, True))
        return cases.xreplace({self.variable: argument})

    def reflected(self) -> Graph:
        """s -> f(-s)"""
        s = self.variable
        values = [value.xreplace({s: -s}) for value in reversed(self.values)]
        return Graph.from_cells(s, [-at for at in reversed(self.thresholds)], values, self.name)

    def at(self, point: Any) -> sp.Set:
        """The set f(point), for a number."""
        point = as_expr(point, "The point")
        signs = [sign_of(difference(point, threshold)) for threshold in self.thresholds]
        if None in signs:
            raise ProblemError(
                f"{show(point)} cannot be placed among the thresholds of {self.name}."
            )
        value = self.values[2 * signs.count(1) + signs.count(0)].xreplace({self.variable: point})
        return value if isinstance(value, sp.Set) else sp.FiniteSet(value)

    def substitute(self, values: Mapping[sp.Basic, sp.Basic]) -> Graph:
        """The graph with parameters or coordinates replaced. Its own variable is bound."""
        s = sp.Dummy(self.variable.name, real=True)
        values = {**values, self.variable: s}
        cuts = [expand_sums(threshold.xreplace(values)) for threshold in self.thresholds]
        cells = [expand_sums(value.xreplace(values)) for value in self.values]
        return Graph.from_cells(s, cuts, cells, self.name)

    @property
    def expressions(self) -> list[sp.Basic]:
        """Thresholds and values, with the graph's own variable bound."""
        return [*self.thresholds, sp.Lambda(self.variable, sp.Tuple(*self.values))]

    def __call__(self, argument: Any) -> SetExpr:
        term = Term(sp.S.One, self, as_expr(argument, f"The argument of {self.name}"))
        return SetExpr(sp.S.Zero, (term,))

    def __mul__(self, factor: Any) -> Graph:
        c = as_expr(factor, "A graph's factor")
        if c.has(self.variable):
            return self._combine(Graph.from_expr(c, self.variable), _times)
        values = [_times(value, c) for value in self.values]
        return Graph.from_cells(self.variable, self.thresholds, values)

    def __add__(self, other: Any) -> Graph:
        if not isinstance(other, Graph):
            other = Graph.from_expr(other, self.variable)
        return self._combine(other, _plus)

    __rmul__, __radd__ = __mul__, __add__

    def __neg__(self) -> Graph:
        return self * -1

    def __truediv__(self, divisor: Any) -> Graph:
        return self * (1 / as_expr(divisor, "A graph's divisor"))

    def __sub__(self, other: Any) -> Graph:
        return self + -other

    def __rsub__(self, other: Any) -> Graph:
        return -self + other

    def _combine(self, other: Graph, operation: Callable[[Value, Value], Value]) -> Graph:
        s, both = sp.Dummy(real=True), (self, other)
        cuts = [sp.sign(s - at, evaluate=False) for g in both for at in g.thresholds]
        line = Partition(s, cuts, [pair for g in both for pair in pairwise(g.thresholds)])

        def value(graph: Graph, position: int) -> Value:
            ranks = [line.rank(at) for at in graph.thresholds]
            own = sum(2 * (rank < position) + (rank == position) for rank in ranks)
            return graph.values[own].xreplace({graph.variable: self.variable})

        values = [operation(value(self, at), value(other, at)) for at in line.positions]
        return Graph.from_cells(self.variable, line.thresholds, values)

    def render(self, latex: bool, name: str | None = None) -> str:
        s, name = self.variable, sp.Symbol(name or self.name)
        rows = [
            (show(value, latex), _place(s, self.thresholds, at, latex))
            for at, value in enumerate(self.values)
        ]
        head = f"{show(name, latex)}({show(s, latex)}) = "
        if latex:
            cases = r" \\ ".join(f"{value} & {place}" for value, place in rows)
            return rf"{head}\begin{{cases}} {cases} \end{{cases}}"
        width = max(len(value) for value, _ in rows)
        lines = [f"{value:<{width}}  for {place}" for value, place in rows]
        return head + f"\n{'':{len(head)}}".join(lines)


def subdifferential(potential: Any, variable: sp.Symbol, name: str = "f") -> Graph:
    """The Clarke subdifferential of a continuous, piecewise smooth potential.

    Where the potential is `oo` the graph is empty, and it ends in a vertical ray.
    """
    s = as_symbol(variable, "The graph's variable")
    thresholds, branches = cut_expression(as_expr(potential, "The potential"), s)
    slopes = [sp.EmptySet if e in (sp.oo, sp.EmptySet) else e.diff(s) for e in branches]
    values = [slopes[0]]
    for index, at in enumerate(thresholds):
        sides = [(index, -1), (index + 1, 1)]
        inside = [(i, side) for i, side in sides if slopes[i] is not sp.EmptySet]
        heights = [one_sided_limit(branches[i], s, at, side) for i, side in inside]
        if len(heights) == 2 and sp.simplify(difference(*heights)) != 0:
            raise ProblemError(
                f"The potential {show(potential)} jumps at {show(s)} = {show(at)}.",
                "Make it continuous, or use Graph.from_expr if it is the graph itself.",
            )
        ends = [one_sided_limit(slopes[i], s, at, side) for i, side in inside]
        ends += [-side * sp.oo for _, side in inside if len(inside) == 1]
        values += [hull(*ends), slopes[index + 1]]
    return Graph.from_cells(s, thresholds, values, name)


def cut_expression(expr: sp.Expr, s: sp.Symbol) -> tuple[list[sp.Expr], list[Value]]:
    """Thresholds, and the switch-free formula on each interval between them."""
    if any(node.has(s) for node in expr.atoms(sp.floor, sp.ceiling, sp.Mod, sp.frac)):
        raise UnsupportedError(
            f"{show(expr)} has infinitely many jumps.", "List the jumps that matter in a Graph."
        )
    real = sp.Dummy(s.name, real=True)
    plain = expand_sums(expr).xreplace({s: real})
    line = Partition(real, [plain])
    branches = [line.resolve(plain, at).xreplace({real: s}) for at in line.positions[::2]]
    for index, branch in enumerate(branches):
        if branch.has(sp.nan):
            raise ProblemError(
                f"{show(expr)} has no value for {_place(s, line.thresholds, 2 * index)}.",
                "End the Piecewise with (value, True).",
            )
    return line.thresholds, branches


def bounds(value: Value) -> tuple[sp.Expr, sp.Expr]:
    """The infimum and the supremum of a value that is not empty."""
    if isinstance(value, sp.FiniteSet):
        return sp.Min(*value.args), sp.Max(*value.args)
    return (value.inf, value.sup) if isinstance(value, sp.Set) else (value, value)


def hull(*points: sp.Expr) -> Value:
    """The smallest interval of real numbers that holds the points."""
    if not points or (len(set(points)) == 1 and points[0].is_infinite):
        return sp.EmptySet
    if all(difference(point, points[0]) == 0 for point in points):
        return points[0]
    real = {a: sp.Dummy(real=True) for p in points for a in p.free_symbols if not a.is_real}
    ends = [f(*(p.xreplace(real) for p in points)) for f in (sp.Min, sp.Max)]
    return sp.Interval(*(end.xreplace({d: a for a, d in real.items()}) for end in ends))


def _times(a: Value, b: Value) -> Value:
    if sp.EmptySet in (a, b):
        return sp.EmptySet
    return hull(*{sp.S.Zero if 0 in (p, q) else p * q for p in bounds(a) for q in bounds(b)})


def _plus(a: Value, b: Value) -> Value:
    if sp.EmptySet in (a, b):
        return sp.EmptySet
    lo, hi = (p + q for p, q in zip(bounds(a), bounds(b), strict=True))
    return lo if lo == hi else sp.Interval(lo, hi)


def _cell(thresholds: Sequence[sp.Expr], position: int) -> tuple[sp.Expr, sp.Expr]:
    cuts = (-sp.oo, *thresholds, sp.oo)
    return cuts[(position + 1) // 2], cuts[position // 2 + 1]


def _place(s: sp.Symbol, thresholds: Sequence[sp.Expr], position: int, latex: bool = False) -> str:
    lo, hi = _cell(thresholds, position)
    name, left, right = (show(item, latex) for item in (s, lo, hi))
    if position % 2:
        return f"{name} = {left}"
    if hi is sp.oo and lo is not -sp.oo:
        return f"{name} > {left}"
    return f"{name} < {right}" if lo is -sp.oo and hi is not sp.oo else f"{left} < {name} < {right}"


def _read_piece(s: sp.Symbol, piece: Any, number: int) -> Piece:
    if not isinstance(piece, tuple | list) or len(piece) != 2:
        raise ProblemError(f"Piece {number}, {piece!r}, is no pair.", "Write (value, condition).")
    value, condition = piece
    if condition is False or condition is sp.false:
        raise ProblemError(
            f"Piece {number}, ({show(value)}, False), never applies. "
            f"Python turns `{s} == 0` into False before sympy sees it.",
            f"Write sympy.Eq({s}, 0). If you wrote an inequality, declare {s} with real=True only.",
        )
    condition = sp.true if condition is True else condition
    if not isinstance(condition, sp.logic.boolalg.Boolean) or condition.is_Symbol:
        raise ProblemError(
            f"Piece {number} has {condition!r} for a condition.",
            f"Write (value, condition), with a condition such as {s} < 0.",
        )
    limits.require_small(condition)
    if any(not relation.has(s) for relation in condition.atoms(sp.core.relational.Relational)):
        raise ProblemError(
            f"The condition {show(condition)} of piece {number} is not about {s}.",
            f"Compare {s} with thresholds. Put other cases in the value, as a Piecewise.",
        )
    if isinstance(value, sp.FiniteSet) and len(value) == 1:
        value = value.args[0]
    if isinstance(value, sp.Interval | sp.FiniteSet) or value is sp.EmptySet:
        limits.require_small(value)
        return (sp.Interval(-sp.oo, sp.oo) if value is sp.S.Reals else value), condition
    if isinstance(value, sp.Set | tuple | list | set):
        raise ProblemError(
            f"Piece {number} has the value {value!r}.",
            "Use an expression, sympy.Interval(lo, hi), sympy.FiniteSet or sympy.EmptySet.",
        )
    return as_expr(value, f"The value of piece {number}"), condition


def _owner(line: Partition, pieces: Sequence[Piece], position: int) -> Value:
    """The value of the one piece that holds at a position."""
    holding = [n for n, (_, c) in enumerate(pieces) if line.resolve(c, position) == sp.true]
    if len(holding) > 1 and pieces[-1][1] == sp.true:
        holding.pop()
    if len(holding) == 1:
        return pieces[holding[0]][0]
    place = _place(line.s, line.thresholds, position)
    if not holding:
        raise ProblemError(
            f"The pieces leave a gap: none covers {place}.",
            "Add a piece for it: an Interval fills a jump, and EmptySet marks a forbidden range.",
        )
    first, second = (f"{n + 1}, ({show(pieces[n][0])}, {show(pieces[n][1])})" for n in holding[:2])
    raise ProblemError(
        f"Piece {first}, and piece {second}, overlap on {place}.",
        "Make the conditions disjoint, with strict inequalities beside an Eq piece.",
    )
