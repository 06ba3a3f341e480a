"""Many steady states of one problem, and whether each is stable."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
from scipy import linalg

from pdedsl.grid.engine import Grid
from pdedsl.grid.newton import rms
from pdedsl.grid.steady import STEADY, Steady
from pdedsl.grid.table import Table
from pdedsl.language.geometry import Array

SEARCH_LEVEL = (0, 3, 1, 0)  # by dimension
STABILITY_UNKNOWNS = 1200
PATIENCE = 150  # starts that find nothing new, before the search ends
ITERATIONS = 40
APART = 1e-3  # in sizes of the unknowns


def search(grid: Grid, known: list[Table], rng: np.random.Generator) -> Iterator[Table]:
    """Newton's method from many starts, with the states found so far deflated away."""
    steady = grid.steady(SEARCH_LEVEL[grid.dimension])
    states = [
        x for table in known if (x := steady.near(grid.state(steady.system, table))) is not None
    ]
    idle = 0
    while (idle := idle + 1) <= PATIENCE:
        start = _start(steady, states, rng)
        # Deflation can also throw a good start off its way, so every other start goes without.
        found = steady.near(start, ITERATIONS, partial(_deflated, states) if idle % 2 else None)
        if found is not None and all(rms(found - x) > APART * max(rms(x), 1) for x in states):
            states.append(found)
            idle = 0
            yield grid.table(steady.system, np.zeros(0), [found])


def _deflated(states: list[Array], state: Array, step: Array) -> Array:
    """The Newton step for the residual times the product of 1 + 1/‖x - known‖²."""
    slope = 0.0
    for known in states:
        square = rms(state - known) ** 2 + 1e-300
        slope -= 2 * ((state - known) * step).mean() / (square * (1 + square))
    return step / (1 - slope or 1)


def _start(steady: Steady, states: list[Array], rng: np.random.Generator) -> Array:
    """A blend of two known states, where an unstable one often lies, or a smooth random state."""
    if len(states) > 1 and rng.random() < 0.6:
        states = sorted(states, key=np.mean)
        first, share = rng.integers(len(states) - 1), 0.5 * 50 ** -rng.random()
        share = rng.choice([share, 1 - share])  # near a fold, two states are close together
        return share * states[first] + (1 - share) * states[first + 1]
    modes = [
        np.cos(np.outer(np.arange(5), np.linspace(0, np.pi, n))) / np.arange(1, 6)[:, None]
        for n in steady.system.mesh.shape
    ]
    weights = rng.standard_normal((steady.system.unknowns, *[5] * len(modes)))
    field = reduce(lambda w, waves: np.tensordot(w, waves, (1, 0)), modes, weights)
    centre = states[rng.integers(len(states))] if states else steady.constant
    return centre + field.ravel() * max(rms(centre), 1) * 10 ** rng.uniform(-1, 1.5)


def is_stable(grid: Grid, table: Table) -> bool | None:
    """Under the flow u_t = (the equation's side with +Δu). None if an equation has no such side."""
    if any(equation.lead is None for equation in grid.form.equations):
        return None
    level = max(
        [
            0,
            *(
                n
                for n in range(8)
                if grid.mesh(n).size * grid.survey.unknowns <= STABILITY_UNKNOWNS
            ),
        ]
    )
    steady = grid.steady(level, table)
    system, state = steady.system, grid.state(steady.system, table)
    jacobian = steady.linearize(state).jacobian.toarray()
    masses = np.zeros(system.size)
    for patch in (patch for patch in system.patches if patch.index == 0):
        for row, slots in zip(patch.rows, patch.slots, strict=True):
            masses[slots] = (
                system.row_weights(STEADY)[0][row] * grid.units.sizes[grid.layout.owners[row]]
            )
    inner = masses > 0
    held = (
        linalg.solve(jacobian[~inner][:, ~inner], jacobian[~inner][:, inner])
        if not inner.all()
        else jacobian[:0]
    )
    flow = (jacobian[inner][:, inner] - jacobian[inner][:, ~inner] @ held) / masses[inner, None]
    return bool(linalg.eigvals(flow).real.min() > 0)
