"""An American put with strike 1. It is never worth less than exercising it now."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

S, tau, sigma, r = sp.symbols("S tau sigma r", real=True)
V = sp.Function("V")(S, tau)
prices = Box((S, 0, 4))

payoff = sp.Max(1 - S, 0)
black_scholes = sigma**2 / 2 * S**2 * V.diff(S, 2) + r * S * V.diff(S) - r * V

problem = Problem(
    Inclusion(V.diff(tau), black_scholes - graphs.normal_cone(payoff, sp.oo)(V)),
    domain=prices,
    time=(tau, 0, 1),
    initial={V: payoff},
    boundary=[On(prices.face(S, 0), sp.Eq(V, 1)), On(prices.face(S, 4), sp.Eq(V, 0))],
    parameters={sigma: 0.2, r: 0.05},
)
