"""Upwinding of fifth order, where transport dominates.

At each face the flux gains θ·(b·(û - ū) - |b|·δ⁵u/60), with the speed b = ∂F/∂u, the plain mean ū
and the centred reconstruction û from six nodes. θ = max(0, 1 - 2ν/(|b|h)) leaves a cell alone
whose diffusion ν suffices.
"""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy import sparse

from pdedsl.engines.grid.mesh import Mesh1D
from pdedsl.ir.probe import sensitivity
from pdedsl.ir.system import Statement
from pdedsl.ir.variables import Variables
from pdedsl.language.expressions import slope

WIDTH = sp.Dummy("h", positive=True)
RECONSTRUCTION, DAMPING = sp.Dummy("reconstruction", real=True), sp.Dummy("damping", real=True)
STENCILS = {
    RECONSTRUCTION: np.array([1, -8, 7, 7, -8, 1]) / 60,
    DAMPING: np.array([-1, 5, -10, 10, -5, 1]) / 60,
}


def upwind_fluxes(equation: Statement, u: sp.Symbol, v: Variables) -> Iterator[tuple[int, sp.Expr]]:
    """For an evolution in conservative form: each axis, and what its flux gains."""
    if equation.lead is None or v.time_order(equation.lead) != 1:
        return
    level = {v.differentiated(u, axis): sp.S.Zero for axis in range(v.dimension)}
    for d in equation.balance.divergences:
        b = slope(d.flux.xreplace(level), u)
        nu = -sensitivity(equation.expr, v.differentiated(u, d.axis, 2))
        first_order = all(v.space_order(jet) < 2 for jet in v.jets_in(d.flux, nu))
        if b != 0 and d.weight == 1 and first_order and not b.has(sp.nan, sp.zoo):
            speed = sp.Max(abs(b) - 2 * nu / WIDTH, 0, evaluate=False)
            yield d.axis, speed * (sp.sign(b) * RECONSTRUCTION - DAMPING)


def at_faces(axis: Mesh1D, weights: np.ndarray) -> sparse.csr_array:
    """Six weights around the face after each node. They are 0 if they would reach over a wall."""
    rows = np.arange(axis.size) if axis.periodic else np.arange(2, axis.size - 3)
    columns = (rows[:, None] + np.arange(-2, 4)) % axis.size
    entries = np.tile(weights, len(rows)), (np.repeat(rows, 6), columns.ravel())
    return sparse.csr_array(entries, (axis.size, axis.size))
