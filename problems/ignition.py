"""A cold rod burns wherever it is warm. It may ignite at any time: this finds the earliest."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x, t = sp.symbols("x t", real=True)
u = sp.Function("u")(x, t)
rod = Box((x, 0, sp.pi))

problem = Problem(
    Inclusion(u.diff(t), u.diff(x, 2) + graphs.heaviside(u)),
    domain=rod,
    time=(t, 0, 1),
    initial={u: 0},
    boundary=[On(rod.boundary, sp.Eq(u, 0))],
)
