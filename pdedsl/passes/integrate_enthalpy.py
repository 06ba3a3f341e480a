"""Integrate a Stefan problem once in time, so that nothing that jumps is differentiated.

In e_t = L[u] + S with e ∈ β(u), the enthalpy e jumps, and a pointwise residual would miss the
latent heat. With w_t = u and p_t = S it is e = e₀ + L[w] + p, an inclusion for a C¹ function.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.core.function import AppliedUndef

from pdedsl.errors import ProblemError, UnsupportedError
from pdedsl.ir.system import Statement
from pdedsl.ir.variables import Variables
from pdedsl.language.expressions import ordered
from pdedsl.language.printing import show
from pdedsl.language.terms import Inclusion, SetExpr


@dataclass(frozen=True)
class Rewrite:
    """Equations to drop and to add, unknowns to replace, and the new initial data."""

    dropped: int
    added: list[Inclusion]
    known: dict[sp.Expr, sp.Expr]
    enthalpy: AppliedUndef
    initial: dict[sp.Expr, sp.Expr]


def find_rewrite(
    equations: Sequence[Statement], v: Variables, initial: Mapping[sp.Symbol, sp.Expr]
) -> Rewrite | None:
    """The rewrite for the first unknown that jumps and is differentiated, if there is one."""
    for relation in equations:
        rough = [t for t in relation.expr.terms if t.jumps or sp.EmptySet in t.graph.values]
        arguments = v.jets_in(*(term.argument for term in rough))
        others = [jet for jet in v.jets_in(*relation.expr.expressions) if jet not in arguments]
        if any(sum(v.jets[jet].orders) for jet in others):
            continue
        for index, balance in enumerate(equations):
            jets = v.jets_in(*balance.expr.expressions)
            for e, u in ((e, u) for e in others for u in arguments):
                of_e = [j for j in jets if v.jets[j].unknown == v.jets[e].unknown and j != e]
                of_u = [j for j in jets if v.jets[j].unknown == v.jets[u].unknown]
                same = v.jets[e].unknown == v.jets[u].unknown
                if of_e and not same and any(v.space_order(j) > v.space_order(u) for j in of_u):
                    start = _initial_enthalpy(relation.expr, e, u, initial)
                    return _integrate(index, balance, v, (e, u), start)
    return None


def _initial_enthalpy(
    relation: SetExpr, e: sp.Symbol, u: sp.Symbol, initial: Mapping[sp.Symbol, sp.Expr]
) -> sp.Expr:
    if e in initial:
        return initial[e]
    slope = relation.single.diff(e)
    if u not in initial or slope.is_zero or slope.has(e):
        raise ProblemError(f"{show(e)} has no initial condition.", f"Add {show(e)} to initial.")
    value = relation.single.xreplace({e: 0})
    value += sum(term.coefficient * term.graph.selection(term.argument) for term in relation.terms)
    return (-value / slope).xreplace({u: initial[u]})


def _integrate(
    index: int, balance: Statement, v: Variables, pair: tuple[sp.Symbol, sp.Symbol], start: sp.Expr
) -> Rewrite:
    e, u = pair
    single, jets = balance.expr.single, v.jets_in(balance.expr.single)
    rates = [j for j in jets if v.jets[j].unknown == v.jets[e].unknown and j != e]
    spatial = [j for j in jets if v.jets[j].unknown == v.jets[u].unknown and v.space_order(j)]
    weights = {jet: single.diff(jet) for jet in rates + spatial}
    if (
        balance.expr.terms
        or sum(v.jets[u].orders)
        or [(v.time_order(j), v.space_order(j)) for j in rates] != [(1, 0)]
        or any(v.jets_in(c) or c.has(v.coordinates[-1]) for c in weights.values())
    ):
        raise UnsupportedError(
            f"{show(e)} jumps where {show(u)} crosses a threshold, and {balance.label} "
            "differentiates it in a way that would lose the jump.",
            f"Bring it to {show(e)}_t = L[{show(u)}] + source, with L linear and constant in "
            "time. The Kirchhoff transform removes a conductivity that depends on the unknown.",
        )
    enthalpy, temperature = (v.unknowns[v.jets[j].unknown] for j in pair)
    t, rate = v.declared[-1], weights[rates[0]]
    w, p = (
        v.widened(sp.Function(f"∫{name}")(*v.declared)) for name in (temperature.name, "source")
    )

    def declared(expr: sp.Expr, renamed: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
        names = dict(zip(v.coordinates, v.declared, strict=True))
        names |= {own: p for p, own in v.fitted.items()}
        for jet in ordered(v.jets_in(expr)):
            function = v.unknowns[v.jets[jet].unknown]
            counts = zip(v.declared, v.jets[jet].orders, strict=True)
            names[jet] = renamed.get(function, function).diff(*counts)
        return expr.xreplace(names)

    diffusion = -sp.Add(*(weights[jet] * jet for jet in spatial)) / rate
    source = -single.xreplace(dict.fromkeys(weights, sp.S.Zero)) / rate
    value = declared(start, {}) + declared(diffusion, {temperature: w})
    known, zero = {temperature: w.diff(t), enthalpy: value}, sp.S.Zero
    if source == 0:
        return Rewrite(index, [], known, enthalpy, {w: zero})
    heating = Inclusion(p.diff(t), declared(source, {}))
    return Rewrite(index, [heating], known | {enthalpy: value + p}, enthalpy, {w: zero, p: zero})
