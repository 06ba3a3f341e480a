"""What may be said of a solution's uniqueness and branch, and the evidence for it."""

import sympy as sp

from pdedsl.analysis.comparison import theorem, why_no_comparison
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.engines.choice import find_classical
from pdedsl.ir.system import System
from pdedsl.runtime.report import Report


def why_not_extreme(compiled: CompiledProblem) -> str | None:
    """None if every solution is known to lie between the two branches."""
    system = compiled.system
    if reason := why_no_comparison(system):
        return reason
    if compiled.one_sided and not system.span and not find_classical(system):
        return "no classical engine takes this problem, to confirm by monotone iteration"
    return None


def uniqueness(compiled: CompiledProblem) -> str:
    """For a problem in which no branch can choose."""
    if reason := why_no_comparison(compiled.system):
        return f"Whether there are other solutions is not known: {reason}."
    return f"The solution is unique: the graphs rise, and {theorem(compiled.system)} applies."


def claims(compiled: CompiledProblem, report: Report) -> list[str]:
    lines = []
    if report.branch and (reason := why_not_extreme(compiled)):
        lines.append(
            f"This is the {report.branch} branch of the regularization. "
            f"Whether it bounds other solutions is not known: {reason}."
        )
    elif report.branch and report.converged:
        lines.append(
            f"This is the {report.branch} solution, by {theorem(compiled.system)}. "
            "There may be others: see bracket and solve_all."
        )
    elif not compiled.one_sided and not why_no_comparison(compiled.system):
        lines.append(uniqueness(compiled))
    if _has_impacts(compiled.system):
        lines.append(
            "The problem states no impact law. Impacts were taken to be inelastic, with a "
            "coefficient of restitution of 0."
        )
    return lines


def _has_impacts(system: System) -> bool:
    """Whether an obstacle holds the position of something that has inertia."""
    v, orders = system.variables, system.time_orders
    for term in (term for s in system.statements for term in s.expr.terms):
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
