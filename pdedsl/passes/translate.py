"""Put a declared inclusion into the system's symbols."""

import sympy as sp
from sympy.core.function import AppliedUndef

from pdedsl import limits
from pdedsl.errors import ProblemError, UnsupportedError
from pdedsl.ir.regions import Region
from pdedsl.ir.system import Statement
from pdedsl.ir.variables import Variables
from pdedsl.language.expressions import ordered
from pdedsl.language.functions import require_known_functions
from pdedsl.language.lift import lift
from pdedsl.language.printing import show
from pdedsl.language.terms import Inclusion, SetExpr, Term


def translate_set(declared: SetExpr, v: Variables, label: str) -> SetExpr:
    """A set-valued expression in the system's symbols, with each typed jump read as a graph."""
    single = v.translate(declared.single)
    terms = []
    for term in declared.terms:
        free = ordered(sp.Tuple(*term.graph.expressions).free_symbols)
        inner = ordered(sp.Tuple(*term.graph.expressions).atoms(AppliedUndef, sp.Derivative))
        graph = term.graph.substitute({atom: v.translate(atom) for atom in inner + free})
        require_known_functions(sp.Tuple(*graph.expressions))
        coefficient, argument = v.translate(term.coefficient), v.translate(term.argument)
        for part in (coefficient, argument):
            if any(inner_term.jumps for inner_term in lift(part, v.jets).terms):
                raise UnsupportedError(
                    f"In {label}, the jump {show(part)} is inside or beside another graph.",
                    "Merge them into one Graph, or give one of them its own unknown.",
                )
        if not v.jets_in(argument, *graph.thresholds) and sp.EmptySet not in graph.values:
            # A jump at a known place is an ordinary coefficient.
            single += coefficient * graph.selection(argument)
        elif not coefficient.is_zero:
            terms.append(Term(coefficient, graph, argument))
    return lift(single, v.jets) + SetExpr(sp.S.Zero, tuple(terms))


def translate_statement(
    label: str, region: Region, inclusion: Inclusion, v: Variables
) -> Statement:
    expr = translate_set(inclusion.lhs - inclusion.rhs, v, label)
    limits.require_at_most(len(expr.terms), limits.PIECES, "graph terms in one equation")
    if not v.jets_in(*expr.expressions):
        raise ProblemError(f"There is no unknown in {label}.", "State it for an unknown.")
    if region.kind == "interior" and any(e.has(*v.normals) for e in expr.expressions):
        raise ProblemError(f"dn is used in {label}.", "Use dn in boundary conditions only.")
    if any(e.has(sp.nan, sp.zoo) for e in expr.expressions):
        raise ProblemError(f"With these parameters, {label} divides by zero.", "Change them.")
    return Statement(label, region, expr)
