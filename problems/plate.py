"""Steady heat in a square plate with a hot rim and four cold holes."""

import sympy as sp

from pdedsl import Ball, Box, On, Problem, laplacian

x, y = sp.symbols("x y", real=True)
u = sp.Function("u")(x, y)

square = Box((x, -0.5, 0.5), (y, -0.5, 0.5))
a, b, c, d = (Ball((x, y), radius=0.1, center=(p, q)) for p in (-0.3, 0.3) for q in (-0.3, 0.3))
holes = a | b | c | d

problem = Problem(
    sp.Eq(laplacian(u, x, y), 0),
    domain=square - holes,
    boundary=[On(square.boundary, sp.Eq(u, 1)), On(holes.boundary, sp.Eq(u, 0))],
)
