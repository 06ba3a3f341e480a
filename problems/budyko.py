"""Budyko's climate: T in °C against the sine of latitude. Below -10 °C, ice reflects the sun."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, dn, graphs

x, Q = sp.symbols("x Q", real=True)
T = sp.Function("T")(x)
hemisphere = Box((x, 0, 1))

transport = 0.649 * ((1 - x**2) * T.diff(x)).diff(x)
radiated = 203.3 + 2.09 * T
absorbed = Q * (1 - 0.482 * sp.legendre(2, x)) * (0.38 + 0.32 * graphs.heaviside(T + 10))

problem = Problem(
    Inclusion(0, transport - radiated + absorbed),
    domain=hemisphere,
    boundary=[On(hemisphere.face(x, 0), sp.Eq(dn(T), 0))],  # the pole takes no condition
    parameters={Q: 315},
)
