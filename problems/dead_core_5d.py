"""A catalyst pellet in five dimensions. The dead core has radius 0.8."""

import sympy as sp

from pdedsl import Ball, Inclusion, On, Problem, graphs, laplacian

xs = sp.symbols("x1:6", real=True)
u = sp.Function("u")(*xs)
pellet = Ball(xs, radius=1)

problem = Problem(
    Inclusion(laplacian(u, *xs), graphs.heaviside(u)),
    domain=pellet,
    boundary=[On(pellet.boundary, sp.Eq(u, 0.0151786667))],
)
