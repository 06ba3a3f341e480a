"""Rings that diffuse on the plane, and are absorbed at unit rate wherever they are positive."""

import sympy as sp

from pdedsl import Graph, Inclusion, Problem, Space, laplacian

x, y, t, s = sp.symbols("x y t s", real=True)
u = sp.Function("u")(x, y, t)

f = Graph(s, (0, s < 0), (sp.Interval(0, 1), sp.Eq(s, 0)), (1, s > 0))
r2 = x**2 + y**2
rings = sp.Piecewise((sp.sin(8 * sp.pi * sp.exp(1 - 3 / (3 - r2))), r2 < 3), (0, True))

problem = Problem(
    Inclusion(u.diff(t), 0.005 * laplacian(u, x, y) - f(u)),
    domain=Space((x, -3, 3), (y, -3, 3)),
    time=(t, 0, 3),
    initial={u: rings},
    tol=2e-2,
)
