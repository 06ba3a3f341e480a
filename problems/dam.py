"""Seepage through a dam, in Baiocchi's variable w. It is dry where w is 0."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs, laplacian

x, y = sp.symbols("x y", real=True)
w = sp.Function("w")(x, y)
dam = Box((x, 0, 16), (y, 0, 24))

upstream, downstream = (sp.Max(level - y, 0) ** 2 / 2 for level in (24, 4))

problem = Problem(
    Inclusion(laplacian(w, x, y) - 1, graphs.normal_cone(0, sp.oo)(w)),
    domain=dam,
    boundary=[On(dam.boundary, sp.Eq(w, (1 - x / 16) * upstream + x / 16 * downstream))],
    tol=2e-3,
)
