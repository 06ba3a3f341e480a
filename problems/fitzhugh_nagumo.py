"""A nerve pulse: the voltage v fires above 0.2, and the slow variable w brings it back."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x, t = sp.symbols("x t", real=True)
v, w = sp.Function("v")(x, t), sp.Function("w")(x, t)
axon = Box((x, -30, 10))

# The data come from the exact pulse, a difference of two Green's functions.
speed, width, m = 1.41795572041447, 8.61914379075049, sp.Symbol("m")
cubic = sp.Poly(m**3 + speed * m**2 - m + 0.2 / speed)


def pulse(order):
    def green(z):
        ahead, *behind = (r**order / cubic.diff()(r) * sp.exp(r * z) for r in cubic.nroots())
        return sp.Piecewise((ahead - order * speed / 0.2, z > 0), (-sum(behind), True))

    return green(x - speed * t) - green(x - speed * t + width)


problem = Problem(
    Inclusion(v.diff(t), v.diff(x, 2) - v - w + graphs.heaviside(v - 0.2)),
    sp.Eq(w.diff(t), 0.2 * v),
    domain=axon,
    time=(t, 0, 3),
    initial={v: pulse(0), w: -0.2 / speed * pulse(-1)},
    boundary=[On(axon.boundary, sp.Eq(v, pulse(0)))],
)
