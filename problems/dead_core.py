"""A reactant diffuses into a slab and is used up at a fixed rate. None reaches the core."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x, nu = sp.symbols("x nu", real=True)
u = sp.Function("u")(x)
slab = Box((x, -1, 1))

problem = Problem(
    Inclusion(nu * u.diff(x, 2), graphs.heaviside(u)),
    domain=slab,
    boundary=[On(slab.boundary, sp.Eq(u, sp.Rational(1, 8)))],
    parameters={nu: 1},
)
