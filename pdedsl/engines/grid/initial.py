"""Initial data on a mesh."""

from functools import reduce
from itertools import product

import numpy as np

from pdedsl.analysis.data_scales import prescribed
from pdedsl.analysis.sampling import Batch
from pdedsl.arrays import Array
from pdedsl.compiler.compile import Block
from pdedsl.engines.grid.discretization import Discretization
from pdedsl.engines.grid.tuning import TUNING
from pdedsl.ir.levels import evaluate
from pdedsl.runtime.devices import on_host


def initial_states(discrete: Discretization, initial: Block | None, time: float) -> list[Array]:
    """The state and its lower time derivatives.

    A cell that holds a jump takes its mean. A point value would move the jump by up to a cell.
    """
    scales, axes = discrete.scales, discrete.mesh.axes
    states = np.zeros((discrete.depth, discrete.unknowns, discrete.mesh.size))
    states[0] = scales.levels[:, None]

    def sampled(shifts: tuple[float, ...]) -> Array:
        points, table = discrete.mesh.points(shifts), states.copy()
        columns = [
            *map(on_host, points.T),
            on_host(np.full(len(points), time)),
        ]
        for channel, values in (
            prescribed(initial, Batch(columns, [], on_host(1))) if initial else ()
        ):
            if (order := channel.operator[0][0][-1]) < len(table):
                table[order, channel.unknown] = values.numpy()
        return table

    def weights(shifts: tuple[float, ...]) -> Array:
        """Of a sample, for each unknown: its part of the control volume, times the capacity."""
        mesh, balances = discrete.mesh, discrete.layout.balances
        parts = [
            np.abs(a.extents(0)[int(s > 0)] - a.points(0))
            for a, s in zip(axes, shifts, strict=True)
        ]
        table = np.tile(
            reduce(np.multiply.outer, parts, np.ones(())).ravel(), (discrete.unknowns, 1)
        )
        points = np.column_stack([mesh.points(shifts), np.full(mesh.size, time)])
        for unknown, capacity in balances.capacities.items() if balances else ():
            values = evaluate(capacity, discrete.layout.system.variables.coordinates, points)
            table[unknown] *= np.nan_to_num(np.abs(values), posinf=0) + 1e-200
        return table

    count, exact = TUNING.cell_samples[len(axes)], sampled((0.0,) * len(axes))
    cells = list(product(((np.arange(count) + 0.5) / count - 0.5).tolist(), repeat=len(axes)))
    # Beyond the ends data may have no value, and a formula such as sin(x)/x has none on one node.
    samples = np.ma.masked_invalid([*map(sampled, cells)])
    shares = np.broadcast_to(np.array([*map(weights, cells)])[:, None], samples.shape)
    means = np.nan_to_num(np.ma.filled(np.ma.average(samples, 0, shares), np.nan))
    smooth = np.abs(means - exact) <= TUNING.rough * np.ptp(
        means, 2, keepdims=True
    ) + 1e-12 * np.abs(means)
    states = np.where(smooth, exact, means) / scales.sizes[:, None]
    return [state.ravel() for state in states]
