"""A membrane is pulled down over a hemisphere, and touches it in a disc."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs, laplacian

x, y = sp.symbols("x y", real=True)
u = sp.Function("u")(x, y)
square = Box((x, -2, 2), (y, -2, 2))

r = sp.sqrt(x**2 + y**2)
tangent = (1 - 0.9 * r) / sp.sqrt(1 - 0.9**2)
hemisphere = sp.Piecewise((sp.sqrt(1 - r**2), r <= 0.9), (tangent, True))
contact = 0.697965148223374  # the frame has the height of the radial solution
frame = -(contact**2) * sp.log(r / 2) / sp.sqrt(1 - contact**2)

problem = Problem(
    Inclusion(laplacian(u, x, y), graphs.normal_cone(hemisphere, sp.oo)(u)),
    domain=square,
    boundary=[On(square.boundary, sp.Eq(u, frame))],
)
