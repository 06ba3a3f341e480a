"""McKean's nerve model: a front moves right at speed 1.5, and fires where u passes 0.2."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x, t = sp.symbols("x t", real=True)
u = sp.Function("u")(x, t)
axon = Box((x, -5, 8))

z = x - 1.5 * t
front = sp.Piecewise((0.2 * sp.exp(-2 * z), z > 0), (1 - 0.8 * sp.exp(z / 2), True))

problem = Problem(
    Inclusion(u.diff(t), u.diff(x, 2) - u + graphs.heaviside(u - 0.2)),
    domain=axon,
    time=(t, 0, 2),
    initial={u: front},
    boundary=[On(axon.boundary, sp.Eq(u, front))],
)
