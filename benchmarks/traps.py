"""Problems on which a small residual, or two meshes that agree, can hide a large error."""

import numpy as np
import sympy as sp
from scipy.special import erf, gamma, gammainc

from pdedsl import Ball, Box, Inclusion, On, Problem, Space, Span, dn, graphs, laplacian

x, y, t, p = sp.symbols("x y t p", real=True)
U = sp.Function("u")
unit = Box((x, 0, 1))


def pinhole():
    u, disc, hole = U(x, y), Ball((x, y)), Ball((x, y), radius=1e-3)
    boundary = [On(disc.boundary, sp.Eq(u, 0)), On(hole.boundary, sp.Eq(u, 1))]
    problem = Problem(sp.Eq(laplacian(u, x, y), 0), domain=disc - hole, boundary=boundary)
    return problem, lambda a, b: np.log(np.hypot(a, b)) / np.log(1e-3)


def chip():
    """A unit of power on a square of side 0.004, by a sine series."""
    u, square = U(x, y), Box((x, 0, 1), (y, 0, 1))
    power = sp.Piecewise((0.004**-2, (abs(x - 0.39) < 0.002) & (abs(y - 0.61) < 0.002)), (0, True))
    k = np.pi * np.arange(1, 401)

    def sines(middle, half):
        return 2 * np.sin(k * middle) * np.sinc(k * half / np.pi)

    sources = np.outer(sines(0.39, 0.002), sines(0.61, 0.002)) + np.outer(*[sines(0.5, 0.5)] * 2)
    modes = sources / np.add.outer(k**2, k**2)
    problem = Problem(
        sp.Eq(-laplacian(u, x, y), 1 + power),
        domain=square,
        boundary=On(square.boundary, sp.Eq(u, 0)),
    )
    return problem, lambda a, b: (np.sin(np.outer(a, k)) @ modes * np.sin(np.outer(b, k))).sum(1)


def gaussian_source(dimension=2, width=2e-3):
    """With no Piecewise. Its flux through a sphere is an incomplete gamma function."""
    xs = sp.symbols(f"x1:{dimension + 1}", real=True)
    u, domain = U(*xs), Ball(xs) if dimension > 2 else Box(*((z, -1, 1) for z in xs))
    squared = sum((z - 0.1 * n) ** 2 for n, z in enumerate(xs, 1))
    source = 2 / (gamma(dimension / 2) * width**dimension) * sp.exp(-squared / width**2)
    far = sp.log(9 / squared) / 2
    if dimension > 2:
        far = (squared ** sp.Rational(2 - dimension, 2) - 3.0 ** (2 - dimension)) / (dimension - 2)
    r = np.geomspace(1e-7, 3, 400_001)
    falls = gammainc(dimension / 2, (r / width) ** 2) * r ** (2 - dimension) * np.log(r[1] / r[0])
    values = np.cumsum(falls[::-1])[::-1] - (falls + falls[-1]) / 2
    problem = Problem(
        sp.Eq(-laplacian(u, *xs), source),
        domain=domain,
        boundary=On(domain.boundary, sp.Eq(u, far)),
    )
    return problem, lambda *z: np.interp(sp.lambdify(xs, sp.sqrt(squared))(*z), r, values)


def gaussian_source_4d():
    return gaussian_source(4, 0.02)


def pulse():
    u, kick = U(t), sp.Piecewise((100, (t > 37) & (t < 37.01)), (0, True))

    def exact(time):
        on, off = (np.expm1(-(time - start).clip(0) / 10) for start in (37, 37.01))
        return 1 - np.exp(-time / 10) + 1000 * (off - on)

    return Problem(sp.Eq(u.diff(t), (1 - u) / 10 + kick), time=(t, 0, 100), initial={u: 0}), exact


def smooth_pulse():
    u, kick = U(t), 1e3 * sp.exp(-(((t - 3.7) / 1e-3) ** 2))
    problem = Problem(sp.Eq(u.diff(t), kick), time=(t, 0, 10), initial={u: 1})
    return problem, lambda time: 1 + np.pi**0.5 / 2 * (1 + erf((time - 3.7) / 1e-3))


def steep_conductivity():
    u, k = U(x), 5.5 + 4.5 * sp.tanh((x - 0.37) / 1e-4)
    places = np.linspace(0, 1, 2_000_001)
    resistance = np.r_[0, np.cumsum(1 / sp.lambdify(x, k)(places[1:] - places[1] / 2))]
    problem = Problem(
        sp.Eq((k * u.diff(x)).diff(x), 0), domain=unit, boundary=On(unit.boundary, sp.Eq(u, x))
    )
    return problem, lambda z: np.interp(z, places, resistance / resistance[-1])


def oscillator():
    u, left = U(x), unit.face(x, 0)
    boundary = [On(left, sp.Eq(u, 1.3)), On(left, sp.Eq(u.diff(x), 0))]
    problem = Problem(sp.Eq(u.diff(x, 2), -1e12 * (u - 1)), domain=unit, boundary=boundary)
    return problem, lambda z: 1 + 0.3 * np.cos(1e6 * z)


def boundary_layer():
    u = U(x)
    equation = sp.Eq(-1e-6 * u.diff(x, 2) + u.diff(x), 1)
    problem = Problem(equation, domain=unit, boundary=On(unit.boundary, sp.Eq(u, 0)))
    return problem, lambda z: z - np.exp((z - 1) / 1e-6)


def leaving_waves():
    u, v = U(x, t), sp.Function("v")(x, t)
    problem = Problem(
        sp.Eq(u.diff(t), v),
        sp.Eq(v.diff(t), u.diff(x, 2)),
        domain=Space((x, -40, 40)),
        time=(t, 0, 200),
        initial={u: sp.exp(-(x**2) / 400), v: 0},
    )
    return problem, lambda z, time: sum(np.exp(-((z + s * time) ** 2) / 400) for s in (-1, 1)) / 2


def inflow_from_afar():
    u = U(x, t)
    equation = sp.Eq(u.diff(t), 0.01 * u.diff(x, 2) + x * u.diff(x))
    problem = Problem(equation, domain=Space((x, -1, 1)), time=(t, 0, 5), initial={u: x})
    return problem, lambda z, time: z * np.exp(time)


def growing_data():
    u = U(x, t)
    equation, start = sp.Eq(u.diff(t), u.diff(x, 2)), sp.exp(2 * x)
    problem = Problem(equation, domain=Space((x, -1, 1)), time=(t, 0, 1), initial={u: start})
    return problem, lambda z, time: np.exp(2 * z + 4 * time)


def switching_family():
    u = U(t)
    problem = Problem(
        Inclusion(u.diff(t), graphs.heaviside(u - p)),
        time=(t, 0, 1),
        initial={u: 0.3},
        parameters={p: Span(0, 1)},
    )
    return problem, lambda threshold, time: 0.3 + time * (threshold < 0.3)


def amplified():
    u, disc = U(x, y, t), Ball((x, y))
    problem = Problem(
        sp.Eq(u.diff(t), laplacian(u, x, y) + 30 * (t - 1) * u),
        domain=disc,
        time=(t, 0, 2),
        initial={u: 1},
        boundary=On(disc.boundary, sp.Eq(dn(u), 0)),
    )
    return problem, lambda a, b, time: np.exp(15 * time**2 - 30 * time)


PROBLEMS = {
    make.__name__: make
    for make in (
        pinhole, chip, gaussian_source, gaussian_source_4d, pulse, smooth_pulse,
        steep_conductivity, oscillator, boundary_layer, leaving_waves, inflow_from_afar,
        growing_data, switching_family, amplified,
    )
}  # fmt: skip
