"""A uniform state in an insulated rod is absorbed at unit rate, and is gone at t = 1."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, dn, graphs

x, t = sp.symbols("x t", real=True)
u = sp.Function("u")(x, t)
rod = Box((x, 0, 1))

problem = Problem(
    Inclusion(u.diff(t), u.diff(x, 2) - graphs.heaviside(u)),
    domain=rod,
    time=(t, 0, 2),
    initial={u: 1},
    boundary=[On(rod.boundary, sp.Eq(dn(u), 0))],
)
