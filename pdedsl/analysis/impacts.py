"""Obstacles that something with inertia can hit."""

import sympy as sp

from pdedsl.ir.system import System


def has_impacts(system: System) -> bool:
    """Whether an obstacle holds the position of something that has inertia."""
    v, orders = system.variables, system.time_orders
    for term in (term for s in system.equations for term in s.expr.terms):
        for jet in v.jets_in(term.argument) if sp.EmptySet in term.graph.values else ():
            own = v.jets[jet]
            if not any(own.orders) and (orders[own.unknown] > 1 or _is_position(system, jet)):
                return True
    return False


def _is_position(system: System, jet: sp.Symbol) -> bool:
    """As h in h' = v, v' ∈ -N(h): the obstacle acts on the rate of another unknown."""
    v = system.variables
    return any(
        v.time_order(e.lead) and v.jets[e.lead].unknown != v.jets[jet].unknown
        for e in system.equations
        for term in e.expr.terms
        if e.lead is not None and sp.EmptySet in term.graph.values and term.argument.has(jet)
    )
