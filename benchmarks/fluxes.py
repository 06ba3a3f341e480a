"""Problems whose flux must be kept, each with its exact solution."""

import numpy as np
import sympy as sp
from scipy.optimize import brentq
from scipy.special import erf, erfc

from pdedsl import Box, Inclusion, On, Problem, div, dn, grad, graphs, laplacian

x, y, t = sp.symbols("x y t", real=True)


def layers(edges=(0, 2.5, 7.5, 10), conductivities=(1, 0.1, 1)):
    """A wall that is held at 0 on the left, and takes a unit flux on the right."""
    u, wall = sp.Function("u")(x), Box((x, edges[0], edges[-1]))
    conditions = [*(x < edge for edge in edges[1:-1]), True]
    k = sp.Piecewise(*zip(conductivities, conditions, strict=True))
    problem = Problem(
        sp.Eq(div(k * grad(u, x), x), 0),
        domain=wall,
        boundary=[
            On(wall.face(x, edges[0]), sp.Eq(u, 0)),
            On(wall.face(x, edges[-1]), sp.Eq(k * dn(u), 1)),
        ],
    )
    values = np.cumsum([0, *np.diff(edges) / conductivities])
    return problem, lambda p: np.interp(p, edges, values)


def thin_layer():
    """A film of 1/10,000 of the width has most of the resistance."""
    return layers((0, 0.3, 0.3001, 0.71, 1), (1, 5e-5, 4, 0.5))


def inclusion(contrast=20, radius=0.5, center=(0, 0)):
    """A disc in a uniform field, by Maxwell's solution."""
    u, square = sp.Function("u")(x, y), Box((x, -1, 1), (y, -1, 1))
    squared = (x - center[0]) ** 2 + (y - center[1]) ** 2
    k = sp.Piecewise((contrast, squared < radius**2), (1, True))
    dipole = (contrast - 1) / (contrast + 1)
    exact = (x - center[0]) * (1 - dipole * sp.Min(1, radius**2 / squared))
    problem = Problem(
        sp.Eq(div(k * grad(u, x, y), x, y), 0),
        domain=square,
        boundary=[On(square.boundary, sp.Eq(u, exact))],
    )
    return problem, sp.lambdify((x, y), exact)


def ice(melting=0.0):
    """Water at 37 °C freezes on a wall at -200 °C, in SI units, by Neumann's solution."""
    T, e, slab = sp.Function("T")(x, t), sp.Function("e")(x, t), Box((x, 0, 0.1))
    conductivities, capacities, density, latent = (2.66, 0.6), (1700, 4186.8), 1000, 333_700
    k, c = (sp.Piecewise((a, melting > T), (b, True)) for a, b in (conductivities, capacities))
    problem = Problem(
        sp.Eq(e.diff(t), div(k * grad(T, x), x)),
        Inclusion(e, density * (c * (T - melting) + latent * graphs.heaviside(T - melting))),
        domain=slab,
        time=(t, 0, 1000),
        initial={T: melting + 37},
        boundary=[
            On(slab.face(x, 0), sp.Eq(T, melting - 200)),
            On(slab.face(x, 0.1), sp.Eq(dn(T), 0)),
        ],
    )
    solid, liquid = np.sqrt(np.divide(conductivities, capacities) / density)

    def heat_balance(front):
        """The front is at 2 * front * sqrt(t)."""
        drawn = 200 * conductivities[0] * np.exp(-((front / solid) ** 2)) / erf(front / solid)
        brought = 37 * conductivities[1] * np.exp(-((front / liquid) ** 2)) / erfc(front / liquid)
        return (drawn / solid - brought / liquid) / np.sqrt(np.pi) - density * latent * front

    front = brentq(heat_balance, 1e-3 * solid, solid)

    def exact(place, time):
        z = place / (2 * np.sqrt(time))
        frozen = 200 * (erf(z / solid) / erf(front / solid) - 1)
        return melting + np.where(
            z < front, frozen, 37 * (1 - erfc(z / liquid) / erfc(front / liquid))
        )

    return problem, exact


def porous_medium(m):
    """u_t = (uᵐ)_xx, by Barenblatt's solution."""
    u, line = sp.Function("u")(x, t), Box((x, -6, 6))
    a = sp.Rational(1, m + 1)
    parabola = sp.Rational(1, 2) - a * (m - 1) / (2 * m) * x**2 / t ** (2 * a)
    exact = t**-a * sp.Max(parabola, 0) ** sp.Rational(1, m - 1)
    problem = Problem(
        sp.Eq(u.diff(t), laplacian(u**m, x)),
        domain=line,
        time=(t, 1, 5),
        initial={u: exact},
        boundary=[On(line.boundary, sp.Eq(u, 0))],
    )
    return problem, sp.lambdify((x, t), exact)


PROBLEMS = {
    "layers": layers,
    "thin_layer": thin_layer,
    "inclusion": inclusion,
    "ice": ice,
    **{f"porous_medium_{m}": lambda m=m: porous_medium(m) for m in (2, 3, 4)},
}
