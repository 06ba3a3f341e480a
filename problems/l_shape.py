"""An L-shaped membrane is blown up against a ceiling."""

import sympy as sp

from pdedsl import Inclusion, On, Polygon, Problem, graphs, laplacian

x, y = sp.symbols("x y", real=True)
u = sp.Function("u")(x, y)
room = Polygon((x, y), [(-1, -1), (0, -1), (0, 0), (1, 0), (1, 1), (-1, 1)])

problem = Problem(
    Inclusion(laplacian(u, x, y) + 1, graphs.normal_cone(-sp.oo, 0.1)(u)),
    domain=room,
    boundary=[On(room.boundary, sp.Eq(u, 0))],
    tol=2e-3,
)
