"""Turn a declared problem into its system, and check it on the way."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import sympy as sp

from pdedsl.arrays import Array
from pdedsl.errors import ProblemError
from pdedsl.geometry.shapes import Geometry, number
from pdedsl.ir.probe import Probe
from pdedsl.ir.regions import INITIAL, INTERIOR, Region, boundary
from pdedsl.ir.system import Statement, System
from pdedsl.ir.variables import Variables
from pdedsl.language.declaration import Declaration
from pdedsl.language.domains import Box, On, Periodic, Space
from pdedsl.language.functions import Material
from pdedsl.language.mesh import Mesh
from pdedsl.language.parameters import fixed_values
from pdedsl.language.printing import show
from pdedsl.language.terms import Inclusion, SetExpr
from pdedsl.passes.check_conditions import check_boundary, check_initial
from pdedsl.passes.check_fluxes import check_fluxes, check_jumps_in_unknowns
from pdedsl.passes.check_well_posed import check_well_posed
from pdedsl.passes.find_interfaces import find_interfaces
from pdedsl.passes.integrate_enthalpy import Rewrite, find_rewrite
from pdedsl.passes.observe import observe
from pdedsl.passes.orient import orient
from pdedsl.passes.recover_fluxes import recover_fluxes
from pdedsl.passes.transform_kirchhoff import Kirchhoff, find_kirchhoff
from pdedsl.passes.translate import translate_statement
from pdedsl.passes.truncate_space import truncate_space

Labelled = tuple[str, Region, Inclusion]


def lower(problem: Declaration, expand: bool = False, margins: Array | None = None) -> System:
    """With `expand`, divergences are carried out and their fluxes are lost.

    `margins` are those of a `Space` beyond its window.
    """
    values = fixed_values(problem.parameters)
    geometry = window = Geometry(problem.domain, values) if problem.domain else None
    span = None
    if problem.time:
        span = (number(problem.time[1], values), number(problem.time[2], values))
        if span[0] >= span[1]:
            raise ProblemError(f"The time span {span} is empty.", "Give start < end.")
    periodic, conditions = _boundary(problem, geometry)
    rewriting = _Rewriting(problem, values, span, conditions, expand)
    v, initial = rewriting.v, rewriting.initial
    statements = rewriting.equations + [
        translate_statement(*c, v, expand) for c in rewriting.conditions
    ]
    statements += [
        Statement(f"the initial value of {show(jet)}", INITIAL, SetExpr(jet - value))
        for jet, value in initial.items()
    ]
    _require_own_materials(problem, statements)

    @cache
    def probe(region: Region, geometry: Geometry | None = geometry) -> Probe:
        return Probe(v, geometry, span, region, initial)

    statements = [orient(s, v, probe(s.region)) for s in statements]
    system = System(v, tuple(statements), geometry, window, span, periodic, rewriting.outputs)
    if not expand:
        check_fluxes(system)
    check_initial(system)
    if not expand:
        check_well_posed(system)
    system = replace(system, statements=system.statements + observe(problem.data, system))
    if isinstance(problem.domain, Space):
        system = truncate_space(system, probe, margins)
    elif geometry:
        check_boundary(system, geometry, probe)
    if expand:
        return system
    # Last, as it brings in jets that the probes do not know, and needs the cut of a Space.
    equations = [recover_fluxes(equation, v) for equation in system.equations]
    return find_interfaces(
        replace(system, statements=(*equations, *system.statements[len(equations) :]))
    )


class _Rewriting:
    """Change unknowns until no jump is differentiated. `outputs` are those to judge errors on.

    The Kirchhoff transform comes first: integration in time needs the linear flux that it leaves.
    """

    def __init__(
        self,
        problem: Declaration,
        values: Mapping[sp.Symbol, sp.Expr],
        span: tuple[float, float] | None,
        conditions: list[Labelled],
        expand: bool,
    ) -> None:
        space = problem.domain.coordinates if problem.domain else ()
        time = problem.time[0] if problem.time else None
        self.conditions = conditions
        self._items: list[Labelled] = [
            (f"the equation {e}", INTERIOR, e) for e in problem.equations
        ]
        self._unknowns, self._outputs = list(problem.unknowns), list(problem.unknowns)
        self._known, self._data = dict(values), dict(problem.initial)
        self._potentials: list[sp.Expr] = []
        while True:
            v = self.v = Variables(
                space, time, self._unknowns, self._known, problem.parameters, self._potentials
            )
            self.equations = [translate_statement(*item, v, expand) for item in self._items]
            self.initial = _initial(self._data, v, span)
            if kirchhoff := find_kirchhoff(self.equations, v):
                self._transform(kirchhoff)
                continue
            for equation in self.equations:
                check_jumps_in_unknowns(equation, v)
            if not (rewrite := find_rewrite(self.equations, v, self.initial)):
                break
            self._integrate(rewrite)
        self.outputs = tuple(map(v.translate, self._outputs))

    def _transform(self, kirchhoff: Kirchhoff) -> None:
        v, u, theta = self.v, kirchhoff.unknown, kirchhoff.potential
        self._unknowns = [theta if other == u else other for other in v.unknowns]
        self._potentials.append(theta)
        self._learn({u: kirchhoff.inverse})
        for key in [key for key in self._data if v.widened(key) == u]:
            self._data[theta] = kirchhoff.forward(self._data.pop(key))
        self.conditions = [(a, b, kirchhoff.condition(c, v)) for a, b, c in self.conditions]

    def _integrate(self, rewrite: Rewrite) -> None:
        v = self.v
        label = self._items.pop(rewrite.dropped)[0]
        self._items += [(f"the source of {label}", INTERIOR, e) for e in rewrite.added]
        self._unknowns = [u for u in v.unknowns if u not in rewrite.known] + list(rewrite.initial)
        self._outputs = [u for u in self._outputs if v.widened(u) != rewrite.enthalpy]
        self._learn(rewrite.known)
        kept = {key: x for key, x in self._data.items() if v.widened(key) not in rewrite.known}
        self._data = kept | rewrite.initial

    def _learn(self, known: Mapping[sp.Expr, sp.Expr]) -> None:
        """An earlier replacement may hold an unknown that is replaced now."""
        new = {key: value.xreplace(known) for key, value in known.items()}
        self._known = {key: value.xreplace(new) for key, value in self._known.items()} | new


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
) -> tuple[tuple[int, ...], list[Labelled]]:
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
    walls = set() if isinstance(domain, Space) else set(geometry.walls(periodic))
    conditions: list[Labelled] = []
    for item in (item for item in problem.boundary if isinstance(item, On)):
        faces = tuple(f for f in item.where.faces if f.whole in walls and geometry.share(f))
        if geometry.dimension == 1:  # an end is there whole, or not at all
            faces = tuple(f.whole if f.coordinate else f for f in faces)
        if not faces:
            raise ProblemError(
                f"The region {item.where} is empty: no open boundary of {domain} lies there.",
                "Use a face of the domain or of its parts that is neither hidden nor periodic.",
            )
        conditions.append((f"the condition {item}", boundary(*faces), item.condition))
    return tuple(sorted(set(periodic))), conditions


def _require_own_materials(problem: Declaration, statements: list[Statement]) -> None:
    keys = (
        {part.key for part in problem.domain.parts if isinstance(part, Mesh)}
        if problem.domain
        else set()
    )
    for statement in statements:
        for material in sp.Tuple(*statement.expr.expressions).atoms(Material):
            if int(material.args[0]) not in keys:
                raise ProblemError(
                    f"In {statement.label}, {show(material)} is that of another mesh.",
                    "Take it from the mesh that is the domain.",
                )
