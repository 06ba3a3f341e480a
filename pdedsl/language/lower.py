"""Turn a declared problem into its form, and check it on the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import sympy as sp
from sympy.core.function import AppliedUndef

from pdedsl import limits
from pdedsl.errors import ProblemError, UnsupportedError
from pdedsl.language.complete import check_boundary, check_initial
from pdedsl.language.domains import Box, On, Periodic, Space
from pdedsl.language.enthalpy import find_rewrite
from pdedsl.language.expressions import ordered
from pdedsl.language.form import Form, Region, Statement, Variables
from pdedsl.language.functions import require_known_functions
from pdedsl.language.geometry import Geometry, number
from pdedsl.language.lift import lift
from pdedsl.language.margin import margin
from pdedsl.language.observe import observe
from pdedsl.language.operators import dn
from pdedsl.language.orient import orient
from pdedsl.language.parameters import fixed_values
from pdedsl.language.printing import show
from pdedsl.language.probe import Probe
from pdedsl.language.terms import Inclusion, SetExpr

if TYPE_CHECKING:
    from pdedsl.language.problem import Problem

Labelled = tuple[str, Region, Inclusion]


def lower(problem: Problem) -> Form:
    values = fixed_values(problem.parameters)
    geometry = window = Geometry(problem.domain, values) if problem.domain else None
    span = None
    if problem.time:
        span = (number(problem.time[1], values), number(problem.time[2], values))
        if span[0] >= span[1]:
            raise ProblemError(f"The time span {span} is empty.", "Give start < end.")
    periodic, conditions = _boundary(problem, geometry)
    v, equations, initial, outputs = _equations(problem, values, span)
    statements = equations + [_statement(item, v) for item in conditions]
    statements += [
        Statement(f"the initial value of {show(jet)}", "initial", SetExpr(jet - value))
        for jet, value in initial.items()
    ]

    @cache
    def probe(region: Region, geometry: Geometry | None = geometry) -> Probe:
        return Probe(v, geometry, span, region, initial)

    statements = [orient(s, v, probe(s.region)) for s in statements]
    form = Form(v, tuple(statements), geometry, window, span, periodic, outputs)
    check_initial(form)
    form = replace(form, statements=form.statements + observe(problem.data, form))
    if window and isinstance(problem.domain, Space):
        for _ in range(2):  # coefficients may grow beyond the window
            pad = margin(
                form.equations, v, probe("interior", geometry), span[1] - span[0] if span else 1
            )
            pad[list(periodic)] = 0
            ranges = zip(v.declared, window.lo - pad, window.hi + pad, strict=False)
            geometry = Geometry(Box(*ranges), {})
        return replace(
            form, geometry=geometry, statements=form.statements + _far_field(form, geometry)
        )
    if geometry:
        check_boundary(form, geometry, probe)
    return form


def _far_field(form: Form, geometry: Geometry | None) -> tuple[Statement, ...]:
    """A steady problem needs a condition at the cut, to rule out solutions that grow."""
    if form.span or not geometry:
        return ()
    faces = tuple(geometry.walls(form.periodic))
    items = [("the far field", faces, Inclusion(dn(u), 0)) for u in form.variables.unknowns]
    return tuple(_statement(item, form.variables) for item in items)


def _equations(
    problem: Problem, values: Mapping[sp.Symbol, sp.Expr], span: tuple[float, float] | None
) -> tuple[Variables, list[Statement], dict[sp.Symbol, sp.Expr], tuple[sp.Expr, ...]]:
    """The equations to solve, their variables and initial data, and the outputs to judge."""
    space = problem.domain.coordinates if problem.domain else ()
    time = problem.time[0] if problem.time else None
    items: list[Labelled] = [(f"the equation {e}", "interior", e) for e in problem.equations]
    unknowns, outputs = list(problem.unknowns), list(problem.unknowns)
    known, data = dict(values), dict(problem.initial)
    while True:
        v = Variables(space, time, unknowns, known, problem.parameters)
        equations = [_statement(item, v) for item in items]
        initial = _initial(data, v, span)
        if not (rewrite := find_rewrite(equations, v, initial)):
            return v, equations, initial, tuple(map(v.translate, outputs))
        label = items.pop(rewrite.dropped)[0]
        items += [(f"the source of {label}", "interior", e) for e in rewrite.added]
        unknowns = [u for u in v.unknowns if u not in rewrite.known] + list(rewrite.initial)
        outputs = [u for u in outputs if v.widened(u) != rewrite.enthalpy]
        known |= rewrite.known
        data = {key: value for key, value in data.items() if v.widened(key) not in rewrite.known}
        data |= rewrite.initial


def translate_set(declared: SetExpr, v: Variables, label: str) -> SetExpr:
    """A set-valued expression in the form's symbols, with each typed jump read as a graph."""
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
            terms += (coefficient * graph(argument)).terms
    return lift(single, v.jets) + SetExpr(sp.S.Zero, tuple(terms))


def _statement(item: Labelled, v: Variables) -> Statement:
    label, region, inclusion = item
    expr = translate_set(inclusion.lhs - inclusion.rhs, v, label)
    limits.require_at_most(len(expr.terms), limits.PIECES, "graph terms in one equation")
    if not v.jets_in(*expr.expressions):
        raise ProblemError(f"There is no unknown in {label}.", "State it for an unknown.")
    if region == "interior" and any(e.has(*v.normals) for e in expr.expressions):
        raise ProblemError(f"dn is used in {label}.", "Use dn in boundary conditions only.")
    if any(e.has(sp.nan, sp.zoo) for e in expr.expressions):
        raise ProblemError(f"With these parameters, {label} divides by zero.", "Change them.")
    return Statement(label, region, expr)


def _initial(
    data: Mapping[sp.Expr, sp.Expr], v: Variables, span: tuple[float, float] | None
) -> dict[sp.Symbol, sp.Expr]:
    if data and not span:
        raise ProblemError("A steady problem has initial data.", "Add time=(t, start, end).")
    initial = {}
    for key, value in data.items():
        jet, plain = v.translate(key), v.translate(value)
        if jet not in v.jets or v.space_order(jet) or v.jets_in(plain) or plain.has(*v.normals):
            raise ProblemError(
                f"initial maps {show(key)} to {show(value)}.",
                "Map an unknown, or its time derivative, to an expression of the coordinates.",
            )
        at_start = plain.xreplace({v.coordinates[-1]: sp.Float(span[0]) if span and span[0] else 0})
        initial[jet] = sp.sympify(at_start)
        if initial[jet].has(sp.nan, sp.zoo):
            raise ProblemError(
                f"The initial value {show(value)} is undefined at the start.", "Give its limit."
            )
    return initial


def _boundary(
    problem: Problem, geometry: Geometry | None
) -> tuple[tuple[int, ...], Sequence[Labelled]]:
    """The periodic axes, and each condition with the faces that it really holds on."""
    if not geometry:
        if problem.boundary:
            raise ProblemError("An ODE has boundary conditions.", "Add a domain, or use initial.")
        return (), []
    domain, periodic = geometry.domain, []
    for x in (item.coordinate for item in problem.boundary if isinstance(item, Periodic)):
        if x not in domain.coordinates or not isinstance(domain.parts[0], Box):
            raise ProblemError(f"Periodic({x}) does not fit {domain}.", f"Use a Box in {x}.")
        periodic.append(domain.coordinates.index(x))
    walls = [] if isinstance(domain, Space) else geometry.walls(periodic)
    conditions: list[Labelled] = []
    for item in (item for item in problem.boundary if isinstance(item, On)):
        if not (faces := tuple(face for face in item.where.faces if face in walls)):
            raise ProblemError(
                f"The region {item.where} is empty: no open boundary of {domain} lies there.",
                "Use a face of the domain or of its parts that is neither hidden nor periodic.",
            )
        conditions.append((f"the condition {item}", faces, item.condition))
    return tuple(sorted(set(periodic))), conditions
