"""What both engines read from an equation's divergences."""

import sympy as sp

from pdedsl.ir.probe import Probe
from pdedsl.ir.regions import INTERIOR
from pdedsl.ir.system import Divergence, Statement, System
from pdedsl.ir.variables import Variables


def density_of(equation: Statement, system: System) -> sp.Expr:
    """1 over the diffusion's weight, such as r for (r·u_r)_r / r, if that keeps its sign."""
    v = system.variables
    for d in equation.balance.divergences:
        weight = d.weight.as_independent(*v.jets, as_Add=False)[0]
        if diffuses(d, v) and weight.has(*v.coordinates[: v.dimension]):
            values = Probe(v, system.geometry, system.span, INTERIOR, {})(weight)
            return 1 / weight if (values > 0).all() or (values < 0).all() else sp.S.One
    return sp.S.One


def diffuses(divergence: Divergence, v: Variables) -> bool:
    return any(map(v.space_order, v.jets_in(divergence.flux)))
