"""Decide from the symbolic problem whether ordered data give ordered solutions."""

import numpy as np
import sympy as sp

from pdedsl.ir.probe import Probe, sensitivity
from pdedsl.ir.system import Statement, System


def why_no_comparison(system: System) -> str | None:
    """None if the comparison principle holds, and else the reason that it is not known to."""
    v = system.variables
    if not v.evolves and len(v.unknowns) > 1:
        return "it is a steady system"
    if any(s.region.kind == "data" for s in system.statements):
        return "it is fitted to data"
    leads = {v.jets[s.lead].unknown for s in system.equations if s.lead is not None}
    if len(leads) < len(v.unknowns):
        return "not every unknown has an elliptic or parabolic equation of its own"
    statements = [s for s in system.statements if s.region.kind != "initial"]
    checks = [_Hypotheses(system, statement) for statement in statements]
    for statement, check in zip(statements, checks, strict=True):
        if reason := check.fault():
            return f"{statement.label} {reason}"
    if not v.evolves and not any(check.anchors() for check in checks):
        return "nothing fixes the level of the unknown"
    return None


class _Hypotheses:
    """Those of the comparison principle, for one statement."""

    def __init__(self, system: System, statement: Statement) -> None:
        v = self.v = system.variables
        self.statement, self.expr = statement, statement.expr
        self.probe = Probe(v, system.geometry, system.span, statement.region, {})
        self.jets = v.jets_in(*self.expr.expressions)
        self.own = v.jets[self.jets[0] if statement.lead is None else statement.lead].unknown

    def fault(self) -> str | None:
        v, expr, inside = self.v, self.expr, self.statement.region.kind == "interior"
        values = [jet for jet in self.jets if not sum(v.jets[jet].orders)]
        rates = [jet for jet in self.jets if v.time_order(jet)]
        if any(v.jets[jet].unknown != self.own for jet in self.jets if jet not in values):
            return "holds the derivative of another unknown"
        if any(v.space_order(jet) > 1 + inside for jet in self.jets):
            return "is of too high an order in space"
        if any(sum(v.jets[jet].orders) > 1 for jet in rates) or bool(rates) != (
            inside and v.evolves
        ):
            return "is not of first order in time"
        if not set(v.jets_in(*(e for term in expr.terms for e in term.expressions))) <= set(values):
            return "has a graph of a derivative"
        roots = (
            p.base
            for p in expr.single.atoms(sp.Pow)
            if not p.exp.is_integer and not (p.exp - 1).is_positive
        )
        if any(v.jets_in(base) and not base.is_positive for base in roots) or any(
            v.jets_in(node) for node in expr.single.atoms(sp.log)
        ):
            return "has a root or a logarithm that is not regularized"
        if self.statement.lead is None:
            return None if len(self.jets) == 1 and self._linear() else "is no plain condition"
        if (
            not all(self._nonnegative(sensitivity(expr, jet)) for jet in rates)
            or not self._elliptic()
        ):
            return "is not known to be parabolic or elliptic"
        for jet in values:
            if v.jets[jet].unknown != self.own and not self._cooperates(jet):
                return f"is not known to rise with {jet.name}"
            if not v.evolves and not self._nonnegative(sensitivity(expr, jet)):
                return "has a smooth term that may allow several solutions"
        return None

    def anchors(self) -> bool:
        """Whether the statement strictly resists adding a constant to the unknown."""
        slopes = [sensitivity(self.expr, jet) for jet in self.jets if not self.v.space_order(jet)]
        return any(not self.v.jets_in(slope) and self.probe(slope).all() for slope in slopes)

    def _linear(self) -> bool:
        return not self.expr.terms and not self.expr.single.diff(self.jets[0]).has(self.jets[0])

    def _nonnegative(self, expr: sp.Expr) -> bool:
        """Coordinates are sampled, but a sign that rests on the unknowns must be proved."""
        known, rest = sp.factor_terms(expr).as_independent(*self.v.jets, as_Add=False)
        sign = 1 if rest.is_nonnegative else -1 if rest.is_nonpositive else 0
        return bool(sign) and bool((sign * self.probe(known) >= 0).all())

    def _elliptic(self) -> bool:
        v = self.v
        second = {j: -sensitivity(self.expr, j) for j in self.jets if v.space_order(j) == 2}
        if all(2 in v.jets[jet].orders for jet in second):
            return all(map(self._nonnegative, second.values()))
        matrix = np.zeros((len(self.probe.points), v.dimension, v.dimension))
        for jet, weight in second.items():
            i, j = np.repeat(np.arange(v.dimension), v.jets[jet].orders[: v.dimension])
            matrix[:, i, j] = matrix[:, j, i] = self.probe(weight) / (1 if i == j else 2)
        return not v.jets_in(*second.values()) and bool(np.linalg.eigvalsh(matrix).min() >= 0)

    def _cooperates(self, jet: sp.Symbol) -> bool:
        terms = self.expr.terms
        steps = [h * (t.argument - at).diff(jet) for t in terms for at, h in t.jumps]
        rays = [t for t in terms if sp.EmptySet in t.graph.values]
        blocked = any(e.has(jet) for term in rays for e in term.expressions)
        return not blocked and all(
            self._nonnegative(-s) for s in [sensitivity(self.expr, jet), *steps]
        )
