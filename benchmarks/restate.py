"""The same problem in other units, and under other names."""

from functools import reduce

import sympy as sp

from pdedsl import Ball, Inclusion, On, Periodic, Problem, dn
from pdedsl.language.domains import Boundary, Combined
from pdedsl.language.terms import SetExpr


def restate(problem, length=1.0, amplitude=1.0):
    """Lengths and unknowns are multiplied by these. An ODE's time counts as its length."""
    space = problem.domain.coordinates if problem.domain else problem.coordinates
    stretch = {x: length if x in space else 1 for x in problem.coordinates}
    new = {x: sp.Symbol(f"ξ_{x.name}") for x in problem.coordinates}
    plain = {x: new[x] / stretch[x] for x in new}
    fields = {u: sp.Function(f"{u.name}_field")(*map(new.get, u.args)) for u in problem.unknowns}
    plain |= {u: field / amplitude for u, field in fields.items()}
    plain |= {dn(u): dn(field) * length / amplitude for u, field in fields.items()}

    def expr(e):
        derivatives = {
            d: plain[d.expr].diff(*map(new.get, d.variables))
            * sp.prod(map(stretch.get, d.variables))
            for d in e.atoms(sp.Derivative)
        }
        return e.xreplace(plain | derivatives)

    def side(e):
        terms = (expr(t.coefficient) * t.graph.substitute(plain)(expr(t.argument)) for t in e.terms)
        return reduce(SetExpr.__add__, terms, SetExpr(expr(e.single)))

    def inclusion(item):
        return Inclusion(side(item.lhs), side(item.rhs))

    def span(x, lo, hi):
        return new[x], lo * stretch[x], hi * stretch[x]

    def domain(d):
        if isinstance(d, Combined):
            return Combined(d.operator, domain(d.left), domain(d.right))
        if isinstance(d, Ball):
            center = [c * length for c in d.center]
            return Ball([new[x] for x in d.coordinates], d.radius * length, center)
        return type(d)(*(span(*item) for item in d.ranges))

    def condition(item):
        if isinstance(item, Periodic):
            return Periodic(new[item.coordinate])
        faces = (domain(f.part).faces[f.part.faces.index(f)] for f in item.where.faces)
        return On(Boundary(tuple(faces)), inclusion(item.condition))

    def start(key, value):
        factor, jet = expr(key).as_coeff_Mul()
        return jet, expr(value) / factor

    return Problem(
        *map(inclusion, problem.equations),
        domain=problem.domain and domain(problem.domain),
        time=problem.time and span(*problem.time),
        initial=dict(start(*item) for item in problem.initial.items()),
        boundary=[condition(item) for item in problem.boundary],
        parameters=problem.parameters,
        tol=problem.tol,
    )
