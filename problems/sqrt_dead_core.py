"""A reaction of order one half. Its rate has a cusp at zero, which leaves a dead core."""

import sympy as sp

from pdedsl import Box, On, Problem

x = sp.Symbol("x", real=True)
u = sp.Function("u")(x)
slab = Box((x, -1, 1))

problem = Problem(
    sp.Eq(u.diff(x, 2), 12 * sp.sqrt(sp.Max(u, 0))),
    domain=slab,
    boundary=[On(slab.boundary, sp.Eq(u, sp.Rational(1, 16)))],
)
