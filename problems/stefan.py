"""Two-phase melting. The enthalpy e jumps by the latent heat where the temperature u is 0."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, graphs

x, t = sp.symbols("x t", real=True)
u, e = sp.Function("u")(x, t), sp.Function("e")(x, t)
slab = Box((x, 0, 2))

# The data come from Neumann's solution, whose front is at x = 2 lam sqrt(t).
lam, eta = 0.469850999707149, x / (2 * sp.sqrt(t))
water, ice = 1 - sp.erf(eta) / sp.erf(lam), (sp.erfc(eta) / sp.erfc(lam) - 1) / 2

problem = Problem(
    sp.Eq(e.diff(t), u.diff(x, 2)),
    Inclusion(e, u + graphs.heaviside(u)),
    domain=slab,
    time=(t, 0.05, 0.5),
    initial={e: sp.Piecewise((water + 1, eta < lam), (ice, True))},
    boundary=[On(slab.face(x, 0), sp.Eq(u, 1)), On(slab.face(x, 2), sp.Eq(u, ice))],
    tol=2e-3,
)
