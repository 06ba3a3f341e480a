"""Ordinary problems that are hard for a plain scheme, each with a solution found without pdedsl."""

from functools import partial

import numpy as np
import sympy as sp
from scipy.fft import dct, idct
from scipy.integrate import solve_ivp
from scipy.special import exp1

from benchmarks import schemes
from benchmarks.references import plus, table
from pdedsl import Box, Inclusion, On, Periodic, Problem, dn, graphs, laplacian

x, y, t = sp.symbols("x y t", real=True)


def narrow_source():
    """A Gaussian in a long strip. Outside it, the solution is that of a point and its images."""
    u, strip = sp.Function("u")(x, y), Box((x, -20, 20), (y, -400, 400))
    source = sp.exp(-(x**2 + y**2) / 0.04) / (0.04 * sp.pi)
    problem = Problem(
        sp.Eq(-laplacian(u, x, y), source),
        domain=strip,
        boundary=On(strip.boundary, sp.Eq(u, 0)),
        tol=2e-3,
    )

    def truth(a, b):
        far, near = np.cosh(np.pi * b / 40), np.cos(np.pi * a / 40)
        return (np.log((far + near) / (far - near)) - exp1((a**2 + b**2) / 0.04)) / (4 * np.pi)

    return problem, truth


def oregonator():
    """`belousov_zhabotinsky` without its graph."""
    u, v, dish = sp.Function("u")(x, t), sp.Function("v")(x, t), Box((x, 0, 20))
    problem = Problem(
        sp.Eq(u.diff(t), u.diff(x, 2) + 20 * (u - u**2 - 2.5 * v * (u - 0.002) / (u + 0.002))),
        sp.Eq(v.diff(t), 0.6 * v.diff(x, 2) + u - v),
        domain=dish,
        time=(t, 0, 3),
        initial={u: 0.004 + 0.8 * sp.exp(-(x**2)), v: 0.004},
        boundary=[On(dish.boundary, sp.Eq(dn(f), 0)) for f in (u, v)],
        tol=1e-2,
    )
    return problem, partial(schemes.belousov_zhabotinsky, light=0)


def sandpile():
    u, q, plate = sp.Function("u")(x, t), sp.Function("q")(x, t), Box((x, -1, 1))
    problem = Problem(
        sp.Eq(u.diff(t), q.diff(x) + 1),
        Inclusion(q, graphs.normal_cone(-1, 1)(u.diff(x))),
        domain=plate,
        time=(t, 0, 1.5),
        initial={u: 0},
        boundary=On(plate.boundary, sp.Eq(u, 0)),
        tol=2e-3,
    )
    return problem, lambda a, time: np.minimum(time, 1 - abs(a))


def _flow(domain, density, viscosity, conditions):
    u, v, p = (sp.Function(name)(x, y) for name in "uvp")
    momentum = [
        sp.Eq(density * (u * f.diff(x) + v * f.diff(y)) + p.diff(z), viscosity * laplacian(f, x, y))
        for f, z in ((u, x), (v, y))
    ]
    mass = sp.Eq(u.diff(x) + v.diff(y), 0)
    return Problem(*momentum, mass, domain=domain, boundary=conditions(u, v, p), tol=2e-3)


def kovasznay(reynolds=20):
    box, rate = Box((x, -0.5, 1), (y, -0.5, 1.5)), reynolds / 2 - np.hypot(reynolds / 2, 2 * np.pi)
    decay = sp.exp(rate * x)
    along = 1 - decay * sp.cos(2 * sp.pi * y)
    across = rate / (2 * sp.pi) * decay * sp.sin(2 * sp.pi * y)

    def conditions(u, v, p):
        return [
            On(box.boundary, sp.Eq(u, along)),
            On(box.boundary, sp.Eq(v, across)),
            On(box.face(x, 1), sp.Eq(p, (1 - decay**2) / 2)),
        ]

    return _flow(box, 1, 1 / reynolds, conditions), sp.lambdify((x, y), along)


def poiseuille():
    """Water in a slit of 1 mm by 1 cm, driven by 12 Pa above the atmosphere."""
    slit = Box((x, 0, 0.01), (y, 0, 0.001))
    walls = slit.face(y, 0) | slit.face(y, 0.001)

    def conditions(u, v, p):
        return [
            On(walls, sp.Eq(u, 0)),
            On(slit.boundary, sp.Eq(v, 0)),
            On(slit.face(x, 0), sp.Eq(p, 101_337)),
            On(slit.face(x, 0.01), sp.Eq(p, 101_325)),
        ]

    return _flow(slit, 1000, 1e-3, conditions), lambda a, b: 6e5 * b * (0.001 - b)


def cantilever():
    w, beam = sp.Function("w")(x), Box((x, 0, 1))
    load = sp.Piecewise((100, abs(x - 0.5) < 0.005), (0, True))
    ends = zip((0, 0, 1, 1), range(4), strict=True)
    problem = Problem(
        sp.Eq(w.diff(x, 4), load),
        domain=beam,
        boundary=[On(beam.face(x, end), sp.Eq(w.diff(x, order), 0)) for end, order in ends],
        tol=2e-3,
    )
    return (
        problem,
        lambda a: 100 * (plus(a - 0.495) ** 4 - plus(a - 0.505) ** 4) / 24 - a**3 / 6 + a**2 / 4,
    )


def short_pulse():
    """The reference takes exact steps of diffusion, between those of the sink and the source."""
    u, rod = sp.Function("u")(x, t), Box((x, 0, 1))
    pulse = sp.Piecewise((100 * x, (t > 0.63) & (t < 0.64)), (0, True))
    problem = Problem(
        Inclusion(u.diff(t), u.diff(x, 2) / 10 - graphs.heaviside(u) + pulse),
        domain=rod,
        time=(t, 0, 2),
        initial={u: 1 + sp.cos(sp.pi * x) / 2},
        boundary=On(rod.boundary, sp.Eq(dn(u), 0)),
        tol=2e-3,
    )

    def truth(*points, dt=1e-4):
        axis = (np.arange(400) + 0.5) / 400
        fading = np.exp(-dt * (800 * np.sin(np.pi * np.arange(400) / 800)) ** 2 / 10)
        frames = [1 + np.cos(np.pi * axis) / 2]
        for time in np.arange(0.5, 2 / dt) * dt:
            source = 100 * axis * (0.63 < time < 0.64)
            frames.append(plus(idct(fading * dct(frames[-1])) + dt * (source - 1)))
        return table((axis, np.linspace(0, 2, len(frames))), np.transpose(frames))(*points)

    return problem, truth


def robertson():
    a, b, c = (sp.Function(name)(t) for name in "abc")

    def rates(a, b, c):
        return [-0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b**2, 3e7 * b**2]

    equations = [sp.Eq(f.diff(t), rate) for f, rate in zip((a, b, c), rates(a, b, c), strict=True)]
    problem = Problem(*equations, time=(t, 0, 100), initial={a: 1, b: 0, c: 0}, tol=2e-3)

    def truth(time):
        options = {"rtol": 1e-10, "atol": 1e-14, "dense_output": True}
        return solve_ivp(lambda _, z: rates(*z), (0, 100), [1, 0, 0], "Radau", **options).sol(time)[
            0
        ]

    return problem, truth


def square_wave():
    u = sp.Function("u")(x, t)
    problem = Problem(
        sp.Eq(u.diff(t) + u.diff(x), 0),
        domain=Box((x, 0, 1)),
        time=(t, 0, 0.5),
        initial={u: sp.Piecewise((1, abs(x - 0.25) < 0.125), (0, True))},
        boundary=Periodic(x),
        tol=5e-2,
    )
    return problem, lambda a, time: 1.0 * (abs((a - time) % 1 - 0.25) < 0.125)


def half_held():
    """Re √z is 0 on the negative axis, and has no normal slope on the positive one."""
    u, box = sp.Function("u")(x, y), Box((x, -1, 1), (y, 0, 1))
    base, root = box.face(y, 0), sp.sqrt((sp.sqrt(x**2 + y**2) + x) / 2)
    problem = Problem(
        sp.Eq(laplacian(u, x, y), 0),
        domain=box,
        boundary=[
            On(base.where(x < 0), sp.Eq(u, 0)),
            On(base.where(x > 0), sp.Eq(dn(u), 0)),
            On(box.boundary - base, sp.Eq(u, root)),
        ],
    )
    return problem, sp.lambdify((x, y), root)


def half_held_by_union():
    u, left, right = sp.Function("u")(x, y), Box((x, -1, 0), (y, 0, 1)), Box((x, 0, 1), (y, 0, 1))
    root, insulated = sp.sqrt((sp.sqrt(x**2 + y**2) + x) / 2), right.face(y, 0)
    problem = Problem(
        sp.Eq(laplacian(u, x, y), 0),
        domain=left | right,
        boundary=[
            On(insulated, sp.Eq(dn(u), 0)),
            On((left | right).boundary - insulated, sp.Eq(u, root)),
        ],
    )
    return problem, sp.lambdify((x, y), root)


PROBLEMS = {
    make.__name__: make
    for make in (
        narrow_source, oregonator, sandpile, kovasznay, poiseuille, cantilever, short_pulse,
        robertson, square_wave, half_held, half_held_by_union,
    )
}  # fmt: skip
