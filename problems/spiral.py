"""A broken front in an excitable medium curls up into a spiral."""

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, dn, graphs, laplacian

x, y, t = sp.symbols("x y t", real=True)
v, w = sp.Function("v")(x, y, t), sp.Function("w")(x, y, t)
tissue = Box((x, -20, 20), (y, -20, 20))

problem = Problem(
    Inclusion(v.diff(t), laplacian(v, x, y) - v - w + graphs.heaviside(v - 0.15)),
    sp.Eq(w.diff(t), 0.15 * (v - w / 2)),
    domain=tissue,
    time=(t, 0, 30),
    initial={v: (1 - sp.tanh(x)) / 2, w: 0.3 * (1 + sp.tanh(y))},
    boundary=[On(tissue.boundary, sp.Eq(dn(v), 0))],
    tol=2e-2,
)
