"""Read jumps and cusps that were typed with sympy's own functions as graphs."""

from collections.abc import Collection

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

from pdedsl.errors import LimitError, ProblemError, UnsupportedError
from pdedsl.language.expressions import ordered, smooth_derivative
from pdedsl.language.graph import Graph
from pdedsl.language.partition import SWITCHES, switching_functions
from pdedsl.language.printing import show
from pdedsl.language.terms import NAME_THE_VALUE, SetExpr

JUMPS = (Relational, sp.Heaviside, sp.sign, sp.floor, sp.ceiling, sp.Mod, sp.frac)


def lift(expr: sp.Expr, variables: Collection[sp.Symbol]) -> SetExpr:
    """`expr` with its jumps and cusps in `variables` turned into graph terms."""
    jumps = _switches(expr, variables, JUMPS)
    if not jumps and not _has_cusp(expr, variables):
        return SetExpr(expr)
    if expr.is_Add:
        parts = [lift(term, variables) for term in expr.args]
        return SetExpr(sp.Add(*(p.single for p in parts)), sum((p.terms for p in parts), ()))
    if expr.is_Mul:
        rough = [f for f in expr.args if _switches(f, variables, JUMPS) or _has_cusp(f, variables)]
        if len(rough) < len(expr.args):
            return lift(sp.Mul(*rough), variables) * sp.Mul(*(set(expr.args) - set(rough)))
    if isinstance(expr, sp.Heaviside | sp.sign):
        s = sp.Dummy("s", real=True)
        return Graph.from_expr(expr.func(s), s, "H" if expr.func is sp.Heaviside else "Sgn")(
            expr.args[0]
        )
    try:
        return _as_graph(expr, variables)
    except ProblemError:
        if jumps:
            raise
        return SetExpr(expr)  # continuous, so it is right as it stands


def has_jump(expr: sp.Expr, x: sp.Symbol) -> bool:
    """Whether an expression is discontinuous along x, directly or through an unknown."""
    if not _switches(expr, [x], JUMPS):
        return False
    atoms = ordered(a for a in expr.atoms(AppliedUndef, sp.Derivative, sp.Symbol) if a.has(x))
    real = {atom: sp.Dummy(real=True) for atom in atoms}
    try:
        terms = lift(expr.xreplace(real), set(real.values())).terms
    except LimitError:
        raise
    except ProblemError:
        return True
    return any(term.jumps for term in terms)


def require_no_lost_jump(expr: sp.Basic) -> None:
    """Refuse a derivative that, if it were carried out, would lose a jump."""
    for derivative in ordered(expr.atoms(sp.Derivative)):
        operand = derivative.expr
        for x in derivative.variables if operand.has(*JUMPS, *SWITCHES) else ():
            if has_jump(operand, x):
                raise UnsupportedError(
                    f"{show(operand)} jumps, and its derivative in {x} would lose the jump.",
                    "Only a flux may jump, in a term div(flux, x) of an equation. "
                    f"Otherwise: {NAME_THE_VALUE}",
                )
            operand = smooth_derivative(operand, [x], [1])


def _switches(
    expr: sp.Expr, variables: Collection[sp.Symbol], kinds: tuple[type, ...]
) -> list[sp.Basic]:
    return ordered(node for node in expr.atoms(*kinds) if node.has(*variables))


def _has_cusp(expr: sp.Expr, variables: Collection[sp.Symbol]) -> bool:
    roots = [p for p in expr.atoms(sp.Pow) if p.exp.is_number and 0 < p.exp < 1]
    return any(_switches(root.base, variables, SWITCHES) for root in roots)


def _as_graph(expr: sp.Expr, variables: Collection[sp.Symbol]) -> SetExpr:
    """One graph of the single quantity that all the switches look at."""
    s = sp.Dummy("s", real=True)
    nodes = _switches(expr, variables, SWITCHES + JUMPS)
    functions = [w for node in nodes for w in switching_functions(node) if w.has(*variables)]
    watched = {v for w in functions for v in w.free_symbols if v in variables}
    if len(watched) == 1:
        (argument,) = watched
        return Graph.from_expr(expr.xreplace({argument: s}), s)(argument)

    # Several unknowns: every switch must be affine in the same combination of them.
    argument = functions[0].as_independent(*variables, as_Add=True)[1]

    def in_s(w: sp.Expr) -> sp.Expr:
        offset, moving = w.as_independent(*variables, as_Add=True)
        ratio = sp.factor_terms(moving) / sp.factor_terms(argument)
        if moving != 0 and ratio.has(*variables):
            raise UnsupportedError(
                f"{show(expr)} switches on several quantities at once.",
                f"Use one, as in Heaviside(Min(u, v)). Or: {NAME_THE_VALUE}",
            )
        return offset + ratio * s

    rewritten = {
        node: node.func(in_s(node.lhs - node.rhs), 0)
        if isinstance(node, Relational)
        else node.func(*map(in_s, node.args))
        for node in nodes
    }
    return Graph.from_expr(expr.xreplace(rewritten), s)(argument)
