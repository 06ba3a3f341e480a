"""Turn a declared problem into its system, and check it on the way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import sympy as sp

from pdedsl.errors import ProblemError
from pdedsl.geometry.shapes import Geometry, number
from pdedsl.ir.probe import Probe
from pdedsl.ir.regions import INITIAL, INTERIOR, Region, boundary
from pdedsl.ir.system import Statement, System
from pdedsl.ir.variables import Variables
from pdedsl.language.declaration import Declaration
from pdedsl.language.domains import Box, On, Periodic, Space
from pdedsl.language.parameters import fixed_values
from pdedsl.language.printing import show
from pdedsl.language.terms import Inclusion, SetExpr
from pdedsl.passes.check_conditions import check_boundary, check_initial
from pdedsl.passes.integrate_enthalpy import find_rewrite
from pdedsl.passes.observe import observe
from pdedsl.passes.orient import orient
from pdedsl.passes.translate import translate_statement
from pdedsl.passes.truncate_space import truncate_space

Labelled = tuple[str, Region, Inclusion]


def lower(problem: Declaration) -> System:
    values = fixed_values(problem.parameters)
    geometry = window = Geometry(problem.domain, values) if problem.domain else None
    span = None
    if problem.time:
        span = (number(problem.time[1], values), number(problem.time[2], values))
        if span[0] >= span[1]:
            raise ProblemError(f"The time span {span} is empty.", "Give start < end.")
    periodic, conditions = _boundary(problem, geometry)
    v, equations, initial, outputs = _equations(problem, values, span)
    statements = equations + [translate_statement(*item, v) for item in conditions]
    statements += [
        Statement(f"the initial value of {show(jet)}", INITIAL, SetExpr(jet - value))
        for jet, value in initial.items()
    ]

    @cache
    def probe(region: Region, geometry: Geometry | None = geometry) -> Probe:
        return Probe(v, geometry, span, region, initial)

    statements = [orient(s, v, probe(s.region)) for s in statements]
    system = System(v, tuple(statements), geometry, window, span, periodic, outputs)
    check_initial(system)
    system = replace(system, statements=system.statements + observe(problem.data, system))
    if isinstance(problem.domain, Space):
        return truncate_space(system, probe)
    if geometry:
        check_boundary(system, geometry, probe)
    return system


def _equations(
    problem: Declaration, values: Mapping[sp.Symbol, sp.Expr], span: tuple[float, float] | None
) -> tuple[Variables, list[Statement], dict[sp.Symbol, sp.Expr], tuple[sp.Expr, ...]]:
    """The equations to solve, their variables and initial data, and the outputs to judge."""
    space = problem.domain.coordinates if problem.domain else ()
    time = problem.time[0] if problem.time else None
    items: list[Labelled] = [(f"the equation {e}", INTERIOR, e) for e in problem.equations]
    unknowns, outputs = list(problem.unknowns), list(problem.unknowns)
    known, data = dict(values), dict(problem.initial)
    while True:
        v = Variables(space, time, unknowns, known, problem.parameters)
        equations = [translate_statement(*item, v) for item in items]
        initial = _initial(data, v, span)
        if not (rewrite := find_rewrite(equations, v, initial)):
            return v, equations, initial, tuple(map(v.translate, outputs))
        label = items.pop(rewrite.dropped)[0]
        items += [(f"the source of {label}", INTERIOR, e) for e in rewrite.added]
        unknowns = [u for u in v.unknowns if u not in rewrite.known] + list(rewrite.initial)
        outputs = [u for u in outputs if v.widened(u) != rewrite.enthalpy]
        known |= rewrite.known
        data = {key: value for key, value in data.items() if v.widened(key) not in rewrite.known}
        data |= rewrite.initial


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
    problem: Declaration, geometry: Geometry | None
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
        conditions.append((f"the condition {item}", boundary(*faces), item.condition))
    return tuple(sorted(set(periodic))), conditions
