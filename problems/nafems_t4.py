"""The NAFEMS benchmark T4: a plate is heated at its base, and cooled on two sides."""

import sympy as sp

from pdedsl import Box, On, Problem, dn, laplacian

x, y = sp.symbols("x y", real=True)
T = sp.Function("T")(x, y)
plate = Box((x, 0, 0.6), (y, 0, 1))

problem = Problem(
    sp.Eq(52 * laplacian(T, x, y), 0),
    domain=plate,
    boundary=[
        On(plate.face(y, 0), sp.Eq(T, 100)),
        On(plate.face(x, 0), sp.Eq(dn(T), 0)),
        On(plate.face(x, 0.6) | plate.face(y, 1), sp.Eq(-52 * dn(T), 750 * T)),
    ],
    tol=2e-3,
)
