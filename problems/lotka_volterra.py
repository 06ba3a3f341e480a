"""Prey u and predators v. The prey is harvested wherever it is denser than 1.3."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, dn, graphs

x, t = sp.symbols("x t", real=True)
u, v = sp.Function("u")(x, t), sp.Function("v")(x, t)
habitat = Box((x, 0, 10))

harvest = 0.8 * u * graphs.heaviside(u - 1.3)

problem = Problem(
    Inclusion(u.diff(t), 0.1 * u.diff(x, 2) + u * (1 - v) - harvest),
    sp.Eq(v.diff(t), 0.05 * v.diff(x, 2) + v * (u - 1)),
    domain=habitat,
    time=(t, 0, 15),
    initial={u: 1 + 0.6 * sp.cos(sp.pi * x / 10), v: 0.3 + sp.exp(-((x - 3) ** 2))},
    boundary=[On(habitat.boundary, sp.Eq(dn(u), 0)), On(habitat.boundary, sp.Eq(dn(v), 0))],
    tol=2e-3,
)
