"""A Bingham fluid in a channel. Where the stress is below 1/4 it moves as a rigid plug."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x = sp.Symbol("x", real=True)
u, sigma = sp.Function("u")(x), sp.Function("sigma")(x)
channel = Box((x, -1, 1))

problem = Problem(
    sp.Eq(sigma.diff(x), -1),
    Inclusion(sigma, u.diff(x) + graphs.sign(u.diff(x)) / 4),
    domain=channel,
    boundary=[On(channel.boundary, sp.Eq(u, 0))],
)
