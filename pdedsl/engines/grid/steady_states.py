"""Many steady states of one problem, and whether each is stable."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
from scipy import linalg

from pdedsl.analysis.fields import Field
from pdedsl.arrays import Array, Mask
from pdedsl.engines.grid.hierarchy import Grids
from pdedsl.engines.grid.steady import Steady
from pdedsl.engines.grid.tuning import TUNING
from pdedsl.numerics import deflation
from pdedsl.numerics.bdf import STEADY
from pdedsl.numerics.linear import rms


def search(grids: Grids, known: list[Field], rng: np.random.Generator) -> Iterator[Field]:
    """Other steady states than those `known`, on a coarse mesh."""
    steady = grids.steady(TUNING.search_levels[grids.dimension])
    polished = [steady.near(grids.state(steady.discrete, field)) for field in known]
    states = [state for state in polished if state is not None]
    draw = partial(_start, steady, rng=rng)
    for state in deflation.search(
        grids.newton,
        steady.linearize,
        states,
        draw,
        partial(_along_modes, grids, steady),
        TUNING.precision,
    ):
        yield grids.function(steady.discrete, np.zeros(0), [state])


def _along_modes(grids: Grids, steady: Steady, state: Array) -> list[Array]:
    """Each unstable mode of a state has, as a rule, crossed a bifurcation to another."""
    if steady.discrete.size > TUNING.stability_unknowns or not _has_flow(grids):
        return []
    flow, inner = _flow(grids, steady, state)
    rates, modes = linalg.eig(flow)
    unstable = [n for n in np.argsort(rates.real) if rates[n].real < 0][: TUNING.search_modes]
    starts = []
    for mode in (modes[:, n].real for n in unstable if len(unstable) > 1):
        shape = np.zeros(len(state))
        shape[inner] = mode / np.abs(mode).max() * max(rms(state), 1)
        starts += [state + amplitude * shape for amplitude in (1, -1, 0.4, -0.4)]
    return starts


def _start(steady: Steady, states: list[Array], rng: np.random.Generator) -> Array:
    """A blend of two known states, where an unstable one often lies, or a smooth random state."""
    if len(states) > 1 and rng.random() < 0.6:
        states = sorted(states, key=np.mean)
        first, share = rng.integers(len(states) - 1), 0.5 * 50 ** -rng.random()
        share = rng.choice([share, 1 - share])  # near a fold, two states are close together
        return share * states[first] + (1 - share) * states[first + 1]
    modes = [
        np.cos(np.outer(np.arange(5), np.linspace(0, np.pi, n))) / np.arange(1, 6)[:, None]
        for n in steady.discrete.mesh.shape
    ]
    weights = rng.standard_normal((steady.discrete.unknowns, *[5] * len(modes)))
    field = reduce(lambda w, cosines: np.tensordot(w, cosines, (1, 0)), modes, weights)
    centre = states[rng.integers(len(states))] if states else steady.constant
    return centre + field.ravel() * max(rms(centre), 1) * 10 ** rng.uniform(-1, 1.5)


def is_stable(grids: Grids, field: Field) -> bool | None:
    """Under the flow u_t = (the equation's side with +Δu).

    None if an equation has no such side, or if the slowest rate is lost in the mesh's error.
    """
    if not _has_flow(grids):
        return None
    level = max((n for n in range(8) if grids.unknowns(n) <= TUNING.stability_unknowns), default=0)
    rates = []
    for index in (level, level - 1):
        steady = grids.steady(index, field)
        flow, _ = _flow(grids, steady, grids.state(steady.discrete, field))
        rates.append(linalg.eigvals(flow).real.min())
    return bool(rates[0] > 0) if abs(rates[0]) > abs(rates[0] - rates[1]) else None


def _has_flow(grids: Grids) -> bool:
    return all(equation.lead is not None for equation in grids.system.equations)


def _flow(grids: Grids, steady: Steady, state: Array) -> tuple[Array, Mask]:
    """The A of u_t + A u = 0 near a state, on the nodes that no condition holds, and those."""
    discrete = steady.discrete
    jacobian = steady.linearize(state).jacobian.matrix.toarray()
    masses = np.zeros(discrete.size)
    for patch in (patch for patch in discrete.patches if patch.index == 0):
        for row, slots in zip(patch.rows, patch.slots, strict=True):
            masses[slots] = (
                discrete.row_weights(STEADY)[0][row] * grids.scales.sizes[grids.layout.owners[row]]
            )
    inner = masses > 0
    held = (
        linalg.solve(jacobian[~inner][:, ~inner], jacobian[~inner][:, inner])
        if not inner.all()
        else jacobian[:0]
    )
    flow = (jacobian[inner][:, inner] - jacobian[inner][:, ~inner] @ held) / masses[inner, None]
    return flow, inner
