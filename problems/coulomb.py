"""A mass on a spring, with dry friction. After three swings it sticks at x = -0.1."""

import sympy as sp

from pdedsl import Inclusion, Problem, graphs

t = sp.Symbol("t", real=True)
x = sp.Function("x")(t)

problem = Problem(
    Inclusion(x.diff(t, 2) + x, -0.15 * graphs.sign(x.diff(t))),
    time=(t, 0, 12),
    initial={x: 1, x.diff(t): 0},
)
