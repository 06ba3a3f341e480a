"""Polygons, regions, and parts of a boundary."""

import numpy as np
import pytest
import sympy as sp

from benchmarks.cases import case
from pdedsl import Ball, Box, On, Polygon, Problem, ProblemError, Region, dn, laplacian, load, solve
from pdedsl.geometry.shapes import Geometry
from tests.common import t, x, y

u, a = sp.Function("u")(x, y), sp.Symbol("a")
SQUARE = Box((x, 0, 1), (y, 0, 1))
BASE = SQUARE.face(y, 0)
CORNERS = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)]


def poisson(domain, *conditions, **rest):
    return Problem(sp.Eq(-laplacian(u, x, y), 1), domain=domain, boundary=conditions, **rest)


@pytest.mark.parametrize("corners", [CORNERS, CORNERS[::-1], np.array([*CORNERS, (0, 0)], float)])
def test_a_polygon_in_either_direction_open_or_closed(corners):
    geometry, rng = Geometry(Polygon((x, y), corners), {}), np.random.default_rng(0)
    assert geometry.filling == pytest.approx(0.75, abs=0.01)
    for face in geometry.exposed:
        points, normals = geometry.on(face, 5, rng)
        assert geometry.contains(points - 1e-6 * normals).all()
        assert not geometry.contains(points + 1e-6 * normals).any()


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: Geometry(Polygon((x, y), [(0, 0), (1, 1), (1, 0), (0, 1)]), {}), "cross"),
        (lambda: Geometry(Polygon((x, y), [(0, 0), (1, 0), (1, 0), (0, 1)]), {}), "coincide"),
        (lambda: Geometry(Polygon((x, y), [(0, 0), (1, 0), (2, 0)]), {}), "cross or touch"),
        (lambda: Polygon((x, y), [(0, 0), (1, 0)]), "three or more"),
        (lambda: Polygon((x, y), [0, 1, 2]), "vertices"),
        (lambda: Polygon((x, y), CORNERS).edge(6), "no edge"),
        (lambda: Region(x - y, within=SQUARE), "no inequality"),
        (lambda: poisson(Region(x > 2, within=SQUARE)), "empty"),
        (lambda: poisson(Region(x > a, within=SQUARE)), "a is neither"),
        (lambda: BASE.where(x == 0), "no inequality"),
        (lambda: poisson(SQUARE, On(BASE.where(x < t), sp.Eq(u, 0))), "t is neither"),
        (lambda: poisson(SQUARE, On(BASE.where(x > 2), sp.Eq(u, 0))), "empty"),
        (
            lambda: poisson(SQUARE, On(SQUARE.boundary - BASE.where(x < 0.002), sp.Eq(u, 0))),
            "missing on the face y = 0 where x < 0.002",
        ),
        (
            lambda: poisson(
                SQUARE,
                On(SQUARE.boundary - BASE.where(x < 0.5), sp.Eq(u, 0)),
                On(BASE.where(x < 0.6), sp.Eq(dn(u), 0)),
            ),
            "has 2 boundary conditions",
        ),
    ],
)
def test_refusals(declare, cause):
    with pytest.raises(ProblemError, match=cause):
        declare()


def test_a_face_that_only_touches_takes_no_condition():
    disc, below = Ball((x, y)), Box((x, -1, 1), (y, -1, 0))
    assert Geometry(disc & below, {}).exposed == [*disc.faces, *below.face(y, 0).faces]


def test_all_kinds_combine_and_are_stored(tmp_path):
    outline = Polygon((x, y), [(0, 0), (a, 0), (a, 1), (1, 1), (1, 2), (0, 2)])
    domain = Region(~((x - 0.5) ** 2 + 4 * (y - 1) ** 2 < 0.1) & (x + y > 0.3), within=outline)
    heated, exact = outline.edge(0).where(x > a / 2), (x * y - x**2) / 2
    problem = poisson(
        domain,
        On(heated, sp.Eq(dn(u), -x / 2)),
        On(domain.boundary - heated, sp.Eq(u, exact)),
        parameters={a: 2},
    )
    solve(problem, 1e-4, method="classical", out=tmp_path)
    solution = load(tmp_path)
    assert str(solution.problem) == str(problem)
    values = solution.evaluate(u, x=[1.8, 0.5, 0.1, 1.5], y=[0, 1, 0.1, 1.5])
    assert values == pytest.approx([-1.62, np.nan, np.nan, np.nan], abs=1e-4, nan_ok=True)


@pytest.mark.parametrize("name", ["ellipse", "inflow"])
def test_the_network_takes_them_and_finite_elements_check_it(name):
    solution = solve(case(name).problem, method="pinn")
    assert solution.converged
    assert case(name).error(solution) < 1e-3
    assert "fem engine" in solution.report.basis
