"""A chemical wave of the Oregonator. Light adds to its inhibitor wherever v is above 0.1."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, dn, graphs

x, t = sp.symbols("x t", real=True)
u, v = sp.Function("u")(x, t), sp.Function("v")(x, t)
dish = Box((x, 0, 20))

inhibition = (2.5 * v + 0.02 * graphs.heaviside(v - 0.1)) * (u - 0.002) / (u + 0.002)

problem = Problem(
    Inclusion(u.diff(t), u.diff(x, 2) + 20 * (u - u**2 - inhibition)),
    sp.Eq(v.diff(t), 0.6 * v.diff(x, 2) + u - v),
    domain=dish,
    time=(t, 0, 3),
    initial={u: 0.004 + 0.8 * sp.exp(-(x**2)), v: 0.004},
    boundary=[On(dish.boundary, sp.Eq(dn(u), 0)), On(dish.boundary, sp.Eq(dn(v), 0))],
    tol=1e-2,
)
