"""The grid conserves mass to rounding where the equation does."""

import numpy as np
import pytest
import sympy as sp

from pdedsl import Box, On, Periodic, Problem, div, dn, grad, laplacian, solve
from tests.common import evolving, line, t, w, x, y

INSULATED = On(line.boundary, sp.Eq(dn(w), 0))
BUMP = sp.exp(-20 * (x - 0.3) ** 2)
WAVE = 1 + sp.sin(sp.pi * x) / 2 + sp.cos(2 * sp.pi * x) / 5
K = sp.Piecewise((0.05, x < -0.21), (1, True))
DRIFT = w.diff(x) + 5 * x * w


def quadrature(axis):
    """Exact for the interpolant: two Gauss points in each cell."""
    widths = np.diff(axis.nodes)
    points = axis.nodes[:-1] + np.outer([0.5 - 12**-0.5, 0.5 + 12**-0.5], widths)
    return points.ravel(), np.tile(widths / 2, 2)


def masses(solution, density):
    points, weights = zip(*map(quadrature, solution.field.axes), strict=True)
    places = dict(zip("xy", np.meshgrid(*points, indexing="ij"), strict=False))
    weights = np.prod(np.meshgrid(*weights, indexing="ij"), 0)
    times = np.linspace(*solution.problem.system.span, 4)
    return np.array([(solution.evaluate(density, t=s, **places) * weights).sum() for s in times])


@pytest.mark.parametrize(
    ("rate", "start", "boundary", "density"),
    [
        (w.diff(x, 2), BUMP, INSULATED, w),
        (div(K * grad(w, x), x), BUMP, INSULATED, w),
        (div(K * grad(w, x), x) / (2 + sp.sign(x)), BUMP, INSULATED, (2 + sp.sign(x)) * w),
        (DRIFT.diff(x), BUMP, On(line.boundary, sp.Eq(DRIFT, 0)), w),
        ((w**3).diff(x, 2), sp.Max(0.2 - abs(x), 0), On(line.boundary, sp.Eq(w, 0)), w),
        (laplacian(w**2, x), BUMP, On(line.boundary, sp.Eq(dn(w**2), 0)), w),
        (div([sp.atan(w.diff(x))], x), BUMP, INSULATED, w),
        (w.diff(x, 2) / 20 - w * w.diff(x), WAVE, Periodic(x), w),
        (-w.diff(x), WAVE, Periodic(x), w),
        (laplacian(w**3 - w - w.diff(x, 2) / 20, x) / 10, WAVE, Periodic(x), w),
    ],
    ids=str,
)
def test_on_a_line(rate, start, boundary, density):
    solution = solve(evolving(rate, start, 0.3, boundary=boundary), 5e-3, method="grid")
    mass = masses(solution, density)
    assert solution.converged
    assert np.ptp(mass) < 1e-12 * mass[0]


def test_an_inflow_adds_what_it_brings():
    ends = [On(line.face(x, -1), sp.Eq(K * dn(w), 2)), On(line.face(x, 1), sp.Eq(dn(w), 0))]
    solution = solve(evolving(div(K * grad(w, x), x), end=3, boundary=ends), method="grid")
    np.testing.assert_allclose(masses(solution, w), [0, 2, 4, 6], atol=1e-10)


def test_a_reaction_only_exchanges_mass():
    v = sp.Function("v")(x, t)
    problem = Problem(
        sp.Eq(w.diff(t), w.diff(x, 2) - 30 * w**2 + v),
        sp.Eq(v.diff(t), (v * v.diff(x)).diff(x) + 30 * w**2 - v),
        domain=line,
        time=(t, 0, 0.3),
        initial={w: BUMP, v: 0.1},
        boundary=[INSULATED, On(line.boundary, sp.Eq(dn(v), 0))],
    )
    assert np.ptp(masses(solve(problem, 5e-3, method="grid"), w + v)) < 1e-12


def test_inexact_solves_in_the_plane():
    v, square = sp.Function("v")(x, y, t), Box((x, -1, 1), (y, -1, 1))
    k = sp.Piecewise((0.2, x**2 + y**2 < 0.3), (0.02, True))
    problem = Problem(
        sp.Eq(v.diff(t), div(k * (1 + v) * grad(v, x, y), x, y)),
        domain=square,
        time=(t, 0, 0.3),
        initial={v: BUMP * (1 + y)},
        boundary=On(square.boundary, sp.Eq(dn(v), 0)),
    )
    solution = solve(problem, 4e-3, method="grid")
    assert solution.field.values[0].numel() > 1500
    assert np.ptp(masses(solution, v)) < 1e-12
