"""Ice melts from a warm wall. u is the time integral of the temperature, so u >= 0."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x, t = sp.symbols("x t", real=True)
u = sp.Function("u")(x, t)
slab = Box((x, 0, 2))

problem = Problem(
    Inclusion(u.diff(t), u.diff(x, 2) - 1 - graphs.normal_cone(0, sp.oo)(u)),
    domain=slab,
    time=(t, 0, 1),
    initial={u: 0},
    boundary=[On(slab.face(x, 0), sp.Eq(u, t)), On(slab.face(x, 2), sp.Eq(u, 0))],
)
