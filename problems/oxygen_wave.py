"""Oxygen advances into tissue that consumes it. The front is at x = t."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x, t = sp.symbols("x t", real=True)
u = sp.Function("u")(x, t)
tissue = Box((x, -1, 1))

z = sp.Max(t - x, 0)
wave = sp.exp(z) - 1 - z

problem = Problem(
    Inclusion(u.diff(t), u.diff(x, 2) - graphs.heaviside(u)),
    domain=tissue,
    time=(t, 0, 0.5),
    initial={u: wave},
    boundary=[On(tissue.boundary, sp.Eq(u, wave))],
)
