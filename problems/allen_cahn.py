"""Two phases separate on a ring, and thin walls form between them."""

import sympy as sp

from pdedsl import Box, Periodic, Problem

x, t = sp.symbols("x t", real=True)
u = sp.Function("u")(x, t)

problem = Problem(
    sp.Eq(u.diff(t), 1e-4 * u.diff(x, 2) + 5 * u - 5 * u**3),
    domain=Box((x, -1, 1)),
    time=(t, 0, 1),
    initial={u: x**2 * sp.cos(sp.pi * x)},
    boundary=[Periodic(x)],
)
