"""Problems on polygons, curved regions and domains with holes, each with its exact solution."""

import numpy as np
import sympy as sp

from pdedsl import (
    Ball,
    Box,
    Inclusion,
    On,
    Periodic,
    Polygon,
    Problem,
    Region,
    div,
    dn,
    grad,
    graphs,
    laplacian,
)

x, y, z, t = sp.symbols("x y z t", real=True)


def _poisson(domain, exact, force=0):
    """-Δu = force, with the exact values on the boundary."""
    u = sp.Function("u")(*domain.coordinates)
    equation = sp.Eq(-laplacian(u, *domain.coordinates), force)
    problem = Problem(equation, domain=domain, boundary=On(domain.boundary, sp.Eq(u, exact)))
    return problem, sp.lambdify(domain.coordinates, exact)


def notch():
    """A corner of 350°."""
    half = np.radians(5)
    edge = np.tan(half)
    corners = [(0, 0), (-1, -edge), (-1, -1), (1, -1), (1, 1), (-1, 1), (-1, edge)]
    power = np.pi / (2 * np.pi - 2 * half)
    exact = (x**2 + y**2) ** (power / 2) * sp.cos(power * sp.atan2(y, x))
    return _poisson(Polygon((x, y), corners), exact)


def pinhole():
    u, disc, hole = sp.Function("u")(x, y), Ball((x, y)), Ball((x, y), 1e-3)
    problem = Problem(
        sp.Eq(laplacian(u, x, y), 0),
        domain=disc - hole,
        boundary=[On(hole.boundary, sp.Eq(u, 1)), On(disc.boundary, sp.Eq(u, 0))],
    )
    return problem, lambda a, b: np.log(np.hypot(a, b)) / np.log(1e-3)


def _manufactured(domain, exact):
    return _poisson(domain, exact, -sum(exact.diff(c, 2) for c in domain.coordinates))


def spike():
    """Its source has no net mass, and what a quadrature misses of it spreads over the disc."""
    return _manufactured(Ball((x, y)), sp.exp(-((x - 0.31) ** 2 + (y + 0.4) ** 2) / 1e-5) + x / 100)


def flower():
    petals = sp.sqrt(x**2 + y**2) < 1 + 0.3 * sp.cos(7 * sp.atan2(y, x))
    region = Region(petals, within=Box((x, -1.5, 1.5), (y, -1.5, 1.5)))
    return _manufactured(region, sp.sin(2 * x) * sp.exp(y))


def checkerboard():
    """Two materials meet in a point, where u goes as r^0.535."""
    u, disc = sp.Function("u")(x, y), Ball((x, y))
    power, angle = 4 / np.pi * np.arctan(5**-0.5), sp.atan2(abs(y), abs(x)) - sp.pi / 4
    exact = (x**2 + y**2) ** (power / 2) * sp.Piecewise(
        (5**-0.5 * sp.sign(x) * sp.cos(power * angle), x * y > 0),
        (sp.sign(y) * sp.sin(power * angle), True),
    )
    flux = sp.Piecewise((5, x * y > 0), (1, True)) * grad(u, x, y)
    wall = On(disc.boundary, sp.Eq(u, exact))
    problem = Problem(sp.Eq(div(flux, x, y), 0), domain=disc, boundary=wall)
    return problem, sp.lambdify((x, y), exact)


def electrode():
    """A thousandth of one side is held, and the rest of it is insulated."""
    u, box, half = sp.Function("u")(x, y), Box((x, -1, 1), (y, 0, 1)), 1e-3
    floor = box.face(y, 0)
    distances = sp.sqrt((x - half) ** 2 + y**2) + sp.sqrt((x + half) ** 2 + y**2)
    exact = sp.acosh(distances / (2 * half))
    boundary = [
        On(floor.where(abs(x) < half), sp.Eq(u, 0)),
        On(floor.where(abs(x) > half), sp.Eq(dn(u), 0)),
        On(box.boundary - floor, sp.Eq(u, exact)),
    ]
    problem = Problem(sp.Eq(laplacian(u, x, y), 0), domain=box, boundary=boundary)
    return problem, sp.lambdify((x, y), exact)


def _zero_on_the_rim(level, within):
    coordinates = within.coordinates
    u, region = sp.Function("u")(*coordinates), Region(level > 0, within=within)
    equation = sp.Eq(laplacian(u, *coordinates), sum(level.diff(c, 2) for c in coordinates))
    problem = Problem(equation, domain=region, boundary=On(region.boundary, sp.Eq(u, 0)))
    return problem, sp.lambdify(coordinates, level)


def ellipse():
    return _zero_on_the_rim(1 - x**2 / 4 - y**2 - x * y / 3, Box((x, -3, 3), (y, -2, 2)))


def peanut():
    """An oval of Cassini, with a narrow waist."""
    level = 1.1 - ((x - 1) ** 2 + y**2) * ((x + 1) ** 2 + y**2)
    return _zero_on_the_rim(level, Box((x, -2, 2), (y, -1, 1)))


def ellipsoid():
    level = 1 - x**2 / 4 - y**2 - 2 * z**2
    return _zero_on_the_rim(level, Box((x, -2, 2), (y, -1, 1), (z, -1, 1)))


def coated_disc():
    """A core of 50 times the conductivity, under a uniform source, cooled by Newton's law."""
    u, disc, square = sp.Function("u")(x, y), Ball((x, y)), x**2 + y**2
    k = sp.Piecewise((50, square < 0.25), (1, True))
    problem = Problem(
        sp.Eq(-div(k * grad(u, x, y), x, y), 4),
        domain=disc,
        boundary=On(disc.boundary, sp.Eq(-dn(u), 10 * u)),
    )
    exact = sp.Piecewise((0.95 + (0.25 - square) / 50, square < 0.25), (1.2 - square, True))
    return problem, sp.lambdify((x, y), exact)


def ball_with_a_hole():
    """An obstacle at 0, which the solution leaves on a sphere that the hole cuts."""
    u, ball = sp.Function("u")(x, y, z), Ball((x, y, z))
    domain, r = ball - Ball((x, y, z), 0.25, (0.45, 0.1, 0)), sp.sqrt(x**2 + y**2 + z**2)
    exact = sp.Piecewise((r**2 / 6 + 1 / (24 * r) - 1 / 8, r > 0.5), (0, True))
    problem = Problem(
        Inclusion(laplacian(u, x, y, z) - 1, graphs.normal_cone(0, sp.oo)(u)),
        domain=domain,
        boundary=On(domain.boundary, sp.Eq(u, exact)),
    )
    return problem, sp.lambdify((x, y, z), exact)


def spreading_oxygen():
    """`oxygen_wave` at a slant, across a triangle."""
    u, triangle = sp.Function("u")(x, y, t), Polygon((x, y), [(-1, -1), (1, -0.5), (0, 1)])
    depth = sp.Max(t - 0.6 * x - 0.8 * y, 0)
    exact = sp.exp(depth) - 1 - depth
    problem = Problem(
        Inclusion(u.diff(t), laplacian(u, x, y) - graphs.heaviside(u)),
        domain=triangle,
        time=(t, 0, 0.5),
        initial={u: exact},
        boundary=On(triangle.boundary, sp.Eq(u, exact)),
    )
    return problem, sp.lambdify((x, y, t), exact)


def swirl():
    """A bump is carried a quarter round a disc, with next to no diffusion."""
    u, disc, nu = sp.Function("u")(x, y, t), Ball((x, y)), 1e-6
    width = 0.02 + 4 * nu * t
    exact = 0.02 / width * sp.exp(-((x - sp.cos(t) / 2) ** 2 + (y - sp.sin(t) / 2) ** 2) / width)
    problem = Problem(
        sp.Eq(u.diff(t) - y * u.diff(x) + x * u.diff(y), nu * laplacian(u, x, y)),
        domain=disc,
        time=(t, 0, 1.5),
        initial={u: exact},
        boundary=On(disc.boundary, sp.Eq(u, exact)),
        tol=1e-2,
    )
    return problem, sp.lambdify((x, y, t), exact)


def inflow():
    """Steady transport, with a condition only where the flow enters."""
    u, wedge = sp.Function("u")(x, y), Polygon((x, y), [(0, 0), (2, 0.3), (0.2, 1)])
    exact = sp.exp(-x) * sp.sin(3 * (y - x**2 / 8 - x / 2))
    problem = Problem(
        sp.Eq(u.diff(x) + (2 + x) / 4 * u.diff(y) + u, 0),
        domain=wedge,
        boundary=On(wedge.edge(0) | wedge.edge(2), sp.Eq(u, exact)),
    )
    return problem, sp.lambdify((x, y), exact)


def periodic_holes():
    u, cell, hole = sp.Function("u")(x, y), Box((x, 0, 1), (y, 0, 1)), Ball((x, y), 0.2, (0.4, 0.5))
    exact = sp.sin(2 * sp.pi * x + 1) * sp.exp(-2 * sp.pi * y) + y
    problem = Problem(
        sp.Eq(laplacian(u, x, y), 0),
        domain=cell - hole,
        boundary=[
            Periodic(x),
            On(cell.boundary, sp.Eq(u, exact)),
            On(hole.boundary, sp.Eq(dn(u), dn(exact))),
        ],
    )
    return problem, sp.lambdify((x, y), exact)


PROBLEMS = {
    make.__name__: make
    for make in (
        notch, pinhole, ellipse, peanut, ellipsoid, coated_disc, ball_with_a_hole,
        spreading_oxygen, swirl, inflow, periodic_holes, spike, flower, checkerboard, electrode,
    )
}  # fmt: skip
