"""A loaded string lies on a rough table. Friction holds it where |x| <= 1/4."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x = sp.Symbol("x", real=True)
u = sp.Function("u")(x)
string = Box((x, -1, 1))

problem = Problem(
    Inclusion(u.diff(x, 2) + 2 * x, graphs.sign(u)),
    domain=string,
    boundary=[On(string.boundary, sp.Eq(u, 0))],
)
