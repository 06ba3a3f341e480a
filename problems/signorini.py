"""A membrane whose lower edge rests on a rigid support, and may lift off it."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, dn, graphs, laplacian

x, y = sp.symbols("x y", real=True)
u = sp.Function("u")(x, y)
sheet = Box((x, -1, 1), (y, 0, 1))
support = sheet.face(y, 0)

frame = (x**2 + y**2) ** sp.Rational(3, 4) * sp.cos(3 * sp.atan2(y, x) / 2)

problem = Problem(
    sp.Eq(laplacian(u, x, y), 0),
    domain=sheet,
    boundary=[
        On(support, Inclusion(-dn(u), graphs.normal_cone(0, sp.oo)(u))),
        On(sheet.boundary - support, sp.Eq(u, frame)),
    ],
)
