"""An elastic half disc in plane strain is pressed on a rigid floor, with no friction."""

import sympy as sp

from pdedsl import Ball, Box, Inclusion, On, Problem, div, graphs

x, y = sp.symbols("x y", real=True)
u, v = sp.Function("u")(x, y), sp.Function("v")(x, y)
disc, below = Ball((x, y), 1, center=(0, 1)), Box((x, -1, 1), (y, 0, 1))
top, arc = below.face(y, 1), disc.boundary

young, poisson, sink = 1, 0.3, 0.01
shear, lame = young / (2 + 2 * poisson), young * poisson / (1 + poisson) / (1 - 2 * poisson)
gradient = sp.Matrix([u, v]).jacobian([x, y])
stress = shear * (gradient + gradient.T) + lame * gradient.trace() * sp.eye(2)
traction = stress * sp.Matrix([x, y - 1])

problem = Problem(
    sp.Eq(div(stress[:, 0], x, y), 0),
    sp.Eq(div(stress[:, 1], x, y), 0),
    domain=disc & below,
    boundary=[
        On(top, sp.Eq(u, 0)),
        On(top, sp.Eq(v, -sink)),
        On(arc, sp.Eq(traction[0], 0)),
        On(arc, Inclusion(-traction[1], graphs.normal_cone(0, sp.oo)(y + v))),
    ],
    tol=2e-3,
)
