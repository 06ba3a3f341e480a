"""Level functions φ of the coordinates: an expression can jump in space only where some φ = 0."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from pdedsl import limits
from pdedsl.arrays import Array
from pdedsl.ir.numeric import numpy_function
from pdedsl.ir.variables import Variables
from pdedsl.language.expressions import ordered, slope
from pdedsl.language.lift import JUMPS
from pdedsl.language.partition import switching_functions

SCAN = 2**14  # points along an axis, between which a level's slope changes sign once at most
BISECTIONS = 60


def is_rough(expr: sp.Basic, v: Variables) -> bool:
    """Whether the expression may jump at known places in space."""
    return bool(_jumps(expr, v, v.coordinates[: v.dimension]))


def level_functions(expr: sp.Basic, v: Variables, anywhere: bool = False) -> list[sp.Expr]:
    """They have no kinks of their own: the square max(|x|, |y|) < 1 gives its four lines.

    They vary in space, or with `anywhere` in any coordinate.
    """
    among = v.coordinates if anywhere else v.coordinates[: v.dimension]
    levels = [f for node in _jumps(expr, v, among) for f in _formulas(_level(node))]
    signed = (-f if f.could_extract_minus_sign() else f for f in map(_without_root, levels))
    return [f for f in dict.fromkeys(signed) if f.has(*among)]


def _jumps(expr: sp.Basic, v: Variables, among: tuple[sp.Symbol, ...]) -> list[sp.Basic]:
    nodes = [node for node in expr.atoms(*JUMPS) if node.has(*among) and not v.jets_in(node)]
    return ordered(nodes)


def _level(node: sp.Basic) -> sp.Expr:
    if isinstance(node, sp.floor | sp.ceiling | sp.frac):
        return sp.sin(sp.pi * node.args[0])
    if isinstance(node, sp.Mod):
        return sp.sin(sp.pi * node.args[0] / node.args[1])
    return switching_functions(node)[0]


def _formulas(level: sp.Expr) -> list[sp.Expr]:
    """Every formula that it takes somewhere."""
    found: list[sp.Expr] = []
    pending = [level]
    while pending:
        limits.require_at_most(len(found) + len(pending), limits.PIECES, "pieces of an interface")
        formula = pending.pop()
        kinks = ordered(formula.atoms(sp.Abs, sp.Max, sp.Min, sp.Piecewise))
        if not kinks:
            found.append(formula)
            continue
        kink = kinks[0]
        branches = [kink.args[0], -kink.args[0]] if isinstance(kink, sp.Abs) else kink.args
        values = [pair[0] for pair in branches] if isinstance(kink, sp.Piecewise) else branches
        new = dict.fromkeys(formula.xreplace({kink: value}) for value in values)
        pending += [f for f in new if f not in found + pending]
    return found


def _without_root(level: sp.Expr) -> sp.Expr:
    """a·√q + b as a²q - b², which has no cone at q = 0."""
    roots = [p for p in level.atoms(sp.Pow) if p.exp == 0.5 or p.exp is sp.S.Half]
    roots = [p for p in roots if not p.is_number]
    if len(roots) != 1:
        return level
    s = sp.Dummy(real=True)
    plain = level.xreplace({roots[0]: s})
    a, b = plain.diff(s), plain.xreplace({s: sp.S.Zero})
    return a**2 * roots[0].base - b**2 if a.is_number else level


@lru_cache(maxsize=1024)
def _compiled(symbols: tuple[sp.Symbol, ...], expr: sp.Expr) -> Any:
    return numpy_function(symbols, expr)


@np.errstate(all="ignore")
def evaluate(expr: sp.Expr, symbols: tuple[sp.Symbol, ...], points: Array) -> Array:
    """At points whose last axis runs over the symbols."""
    values = _compiled(symbols, expr)(*np.moveaxis(points, -1, 0))
    return np.real(values) * np.ones(points.shape[:-1])


@lru_cache(maxsize=1024)
def _slopes(level: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> list[sp.Expr]:
    return [slope(level, x) for x in symbols]


def gradient(level: sp.Expr, v: Variables, points: Array) -> Array:
    """In space, as rows."""
    slopes = _slopes(level, v.coordinates[: v.dimension])
    return np.stack([evaluate(s, v.coordinates, points) for s in slopes], -1)


def zeros(level: sp.Expr, x: sp.Symbol, lo: float, hi: float) -> Array:
    """Where a function of x changes sign. Its extrema are scanned too, so no layer is too thin."""
    scan = np.linspace(lo, hi, SCAN)
    scan = np.union1d(scan, _sign_changes(slope(level, x), x, scan))
    return _sign_changes(level, x, scan)


def _sign_changes(expr: sp.Expr, x: sp.Symbol, scan: Array) -> Array:
    def is_positive(points: Array) -> Any:
        return evaluate(expr, (x,), points[:, None]) > 0

    positive = is_positive(scan)
    (cells,) = np.nonzero(positive[:-1] != positive[1:])
    left, right = scan[cells], scan[cells + 1]
    for _ in range(BISECTIONS if len(cells) else 0):
        middle = (left + right) / 2
        same = is_positive(middle) == positive[cells]
        left, right = np.where(same, middle, left), np.where(same, right, middle)
    return right
