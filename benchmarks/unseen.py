"""Problems beyond the shipped ones. Each returns a problem, and the solution for `u` or None."""

import numpy as np
import sympy as sp

from benchmarks.references import ball_core, plus
from pdedsl import Ball, Box, Graph, Inclusion, On, Periodic, Problem, Space, dn, graphs, laplacian

x, y, t, s = sp.symbols("x y t s", real=True)
H, Sgn, N = graphs.heaviside, graphs.sign, graphs.normal_cone


def held(domain, u, value=0):
    return [On(domain.boundary, sp.Eq(u, value))]


def known(expr, *coordinates):
    return sp.lambdify(coordinates, expr, ["scipy", "numpy"])


def dead_core_10d():
    xs = sp.symbols("x1:11", real=True)
    u, ball = sp.Function("u")(*xs), Ball(xs)
    problem = Problem(
        Inclusion(laplacian(u, *xs), H(u)),
        domain=ball,
        boundary=held(ball, u, float(ball_core(1.0, 10, 0.85))),
    )
    return problem, lambda *p: ball_core(np.linalg.norm(p, axis=0), 10, 0.85)


def lopsided():
    u = sp.Function("u")(x, y, t)
    bump = sp.exp(-((x - 0.5) ** 2) - 2 * (y + 0.3 * x) ** 2)
    problem = Problem(
        Inclusion(u.diff(t), 0.01 * laplacian(u, x, y) - 0.4 * H(u) - 0.05 * Sgn(u)),
        domain=Space((x, -3, 3), (y, -3, 3)),
        time=(t, 0, 2),
        initial={u: bump * sp.sin(9 * x + 4 * y**2 + 5 * y)},
        tol=2e-2,
    )
    return problem, None


def two_obstacles():
    u, line = sp.Function("u")(x), Box((x, 0, 3))
    inclusion = Inclusion(u.diff(x, 2) + 20 * sp.sin(2 * sp.pi * x / 3), N(-0.5 - x / 10, 1)(u))
    return Problem(inclusion, domain=line, boundary=held(line, u)), None


def perpetual_put():
    u, prices = sp.Function("u")(x), Box((x, 0.2, 3))
    value = sp.Piecewise((1 - x, x < sp.Rational(2, 3)), (4 / (27 * x**2), True))
    generator = 0.02 * x**2 * u.diff(x, 2) + 0.04 * (x * u.diff(x) - u)
    inclusion = Inclusion(generator, N(sp.Max(1 - x, 0))(u))
    return Problem(inclusion, domain=prices, boundary=held(prices, u, value)), known(value, x)


def plastic_torsion():
    u, stress, bar = sp.Function("u")(x), sp.Function("stress")(x), Box((x, -1, 1))
    problem = Problem(
        sp.Eq(stress.diff(x), -2.5),
        Inclusion(stress, u.diff(x) + N(-1, 1)(u.diff(x))),
        domain=bar,
        boundary=held(bar, u),
    )
    return problem, lambda p: np.where(abs(p) > 0.4, 1 - abs(p), 0.8 - 1.25 * p**2)


def beam_on_floor():
    u, beam = sp.Function("u")(x), Box((x, 0, 1))
    problem = Problem(
        Inclusion(-u.diff(x, 4) - 2000, N(-0.2)(u)),
        domain=beam,
        boundary=[*held(beam, u), On(beam.boundary, sp.Eq(dn(u), 0))],
    )
    return problem, None


def annulus_core():
    u, outer, inner = sp.Function("u")(x, y), Ball((x, y), 2, (1, 0)), Ball((x, y), 0.5, (1, 0))
    problem = Problem(
        Inclusion(laplacian(u, x, y), H(u)),
        domain=outer - inner,
        boundary=[*held(inner, u), On(outer.boundary, sp.Eq(dn(u) + u, 1.5 - sp.log(2) / 2))],
    )
    r = sp.Max(sp.sqrt((x - 1) ** 2 + y**2), 1)
    return problem, known((r**2 - 1) / 4 - sp.log(r) / 2, x, y)


def staircase():
    u, rod = sp.Function("u")(x, t), Box((x, 0, 2))
    f = Graph.from_expr(sp.Heaviside(s) + 2 * sp.Heaviside(s - 0.5) + s**3, s)
    problem = Problem(
        Inclusion(u.diff(t), ((0.2 + x / 10) * u.diff(x)).diff(x) - f(u)),
        domain=rod,
        time=(t, 0, 1),
        initial={u: 1 + sp.cos(sp.pi * x / 2) / 2},
        boundary=[On(rod.face(x, 0), sp.Eq(u, 1.5)), On(rod.face(x, 2), sp.Eq(dn(u), 0))],
    )
    return problem, None


def thermostat_wall():
    u, wall = sp.Function("u")(x, t), Box((x, 0, 1))
    problem = Problem(
        sp.Eq(u.diff(t), u.diff(x, 2)),
        domain=wall,
        time=(t, 0, 1),
        initial={u: 0},
        boundary=[
            On(wall.face(x, 0), sp.Eq(u, sp.sin(5 * t))),
            On(wall.face(x, 1), Inclusion(-dn(u), 0.3 * Sgn(u))),
        ],
    )
    return problem, None


def moving_obstacle():
    u, ring = sp.Function("u")(x, t), Box((x, 0, 2 * sp.pi))
    problem = Problem(
        Inclusion(u.diff(t), 0.5 * u.diff(x, 2) - u - N(sp.sin(x - 2 * t) * t)(u)),
        domain=ring,
        time=(t, 0, 1.5),
        initial={u: 0.3},
        boundary=[Periodic(x)],
    )
    return problem, None


def long_oscillator():
    u = sp.Function("u")(t)
    equation = sp.Eq(u.diff(t, 2) + u, 0)
    return Problem(equation, time=(t, 0, 100), initial={u: 1, u.diff(t): 0}), np.cos


def sliding_relay():
    u = sp.Function("u")(t)
    inclusion = Inclusion(u.diff(t), 1.5 * sp.sin(t) - Sgn(u))
    return Problem(inclusion, time=(t, 0, 10), initial={u: 1}), None


def string():
    u, line = sp.Function("u")(x, t), Box((x, 0, 1))
    wave = sp.sin(sp.pi * x) * sp.cos(sp.pi * t) + sp.sin(2 * sp.pi * x) * sp.cos(2 * sp.pi * t) / 2
    problem = Problem(
        sp.Eq(u.diff(t, 2), u.diff(x, 2)),
        domain=line,
        time=(t, 0, 4),
        initial={u: wave, u.diff(t): 0},
        boundary=held(line, u),
    )
    return problem, known(wave, x, t)


def fisher():
    u, line = sp.Function("u")(x, t), Box((x, -10, 30))
    front = (1 + sp.exp(x / sp.sqrt(6) - 5 * t / 6)) ** -2
    equation = sp.Eq(u.diff(t), u.diff(x, 2) + u * (1 - u))
    problem = Problem(
        equation, domain=line, time=(t, 0, 8), initial={u: front}, boundary=held(line, u, front)
    )
    return problem, known(front, x, t)


def minimal_surface():
    u, square = sp.Function("u")(x, y), Box((x, -1.2, 1.2), (y, -1.2, 1.2))
    p, q, scherk = u.diff(x), u.diff(y), sp.log(sp.cos(y) / sp.cos(x))
    curvature = (1 + q**2) * p.diff(x) - 2 * p * q * p.diff(y) + (1 + p**2) * q.diff(y)
    problem = Problem(sp.Eq(curvature, 0), domain=square, boundary=held(square, u, scherk))
    return problem, known(scherk, x, y)


def two_species():
    u, v, slab = sp.Function("u")(x, t), sp.Function("v")(x, t), Box((x, 0, 1))
    problem = Problem(
        Inclusion(u.diff(t), 0.3 * u.diff(x, 2) - v * H(u)),
        sp.Eq(v.diff(t), 0.1 * v.diff(x, 2) + u - v / 2),
        domain=slab,
        time=(t, 0, 1),
        initial={u: (1 - x) ** 2 * 0.4, v: 1.5},
        boundary=[
            On(slab.face(x, 0), sp.Eq(u, 0.4)),
            On(slab.face(x, 1), sp.Eq(dn(u), 0)),
            On(slab.boundary, sp.Eq(dn(v), 0)),
        ],
    )
    return problem, None


def oxygen_2d():
    u, square = sp.Function("u")(x, y, t), Box((x, -1, 1), (y, -1, 1))
    z = sp.Max(t - 0.6 * x - 0.8 * y, 0)
    wave = sp.exp(z) - 1 - z
    problem = Problem(
        Inclusion(u.diff(t), laplacian(u, x, y) - H(u)),
        domain=square,
        time=(t, 0, 0.5),
        initial={u: wave},
        boundary=held(square, u, wave),
    )
    return problem, known(wave, x, y, t)


def cube_root_extinction():
    u = sp.Function("u")(t)
    equation = sp.Eq(u.diff(t), -1.5 * sp.sign(u) * abs(u) ** sp.Rational(1, 3))
    return Problem(equation, time=(t, 0, 2), initial={u: 1}), lambda p: plus(1 - p) ** 1.5


PROBLEMS = (
    dead_core_10d, lopsided, two_obstacles, perpetual_put, plastic_torsion, beam_on_floor,
    annulus_core, staircase, thermostat_wall, moving_obstacle, long_oscillator, sliding_relay,
    string, fisher, minimal_surface, two_species, oxygen_2d, cube_root_extinction,
)  # fmt: skip
