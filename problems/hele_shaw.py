"""Fluid is pumped between two plates. Its saturation e is 1 wherever the pressure p is positive."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs, laplacian

x, y, t = sp.symbols("x y t", real=True)
p, e = sp.Function("p")(x, y, t), sp.Function("e")(x, y, t)
cell = Box((x, -1, 1), (y, -1, 1))


def disc(radius):
    return sp.Piecewise((1, x**2 + y**2 < radius**2), (0, True))


problem = Problem(
    sp.Eq(e.diff(t), laplacian(p, x, y) + 10 * disc(0.2)),
    Inclusion(e, graphs.heaviside(p)),
    domain=cell,
    time=(t, 0, 1),
    initial={e: disc(0.3)},
    boundary=[On(cell.boundary, sp.Eq(p, 0))],
    tol=1e-2,
)
