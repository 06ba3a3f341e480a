"""Viscous Burgers flow. A sine wave steepens into a thin shock at x = 0."""

import sympy as sp

from pdedsl import Box, On, Problem

x, t = sp.symbols("x t", real=True)
u = sp.Function("u")(x, t)
line = Box((x, -1, 1))

problem = Problem(
    sp.Eq(u.diff(t) + u * u.diff(x), 0.01 / sp.pi * u.diff(x, 2)),
    domain=line,
    time=(t, 0, 1),
    initial={u: -sp.sin(sp.pi * x)},
    boundary=[On(line.boundary, sp.Eq(u, 0))],
)
