"""Initial data on a mesh."""

from itertools import product

import numpy as np

from pdedsl.compiler.compile import Block
from pdedsl.devices import on_host
from pdedsl.grid.system import System
from pdedsl.language.geometry import Array, Mask
from pdedsl.scaling.places import Batch
from pdedsl.scaling.readings import prescribed

SAMPLES = (1, 64, 4, 2)  # in a cell along each axis, by dimension
ROUGH = 0.02  # of the data's range


def initial_states(system: System, initial: Block | None, time: float) -> tuple[list[Array], Mask]:
    """The state and its lower time derivatives, and which values are given and not guessed.

    A cell that holds a jump takes its mean. A point value would move the jump by up to a cell.
    """
    units, lines = system.units, system.mesh.lines
    states = np.zeros((max(system.depth, 1), system.unknowns, system.mesh.size))
    states[0] = units.levels[:, None]

    def sampled(shifts: tuple[float, ...]) -> Array:
        points, table = system.mesh.points(shifts), states.copy()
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

    count, exact = SAMPLES[len(lines)], sampled((0.0,) * len(lines))
    cells = product(((np.arange(count) + 0.5) / count - 0.5).tolist(), repeat=len(lines))
    # Beyond the ends data may have no value, and a formula such as sin(x)/x has none on one node.
    means = np.nan_to_num(np.ma.masked_invalid([*map(sampled, cells)]).mean(0).filled(np.nan))
    smooth = np.abs(means - exact) <= ROUGH * np.ptp(means, 2, keepdims=True) + 1e-12 * np.abs(
        means
    )
    states = np.where(smooth, exact, means) / units.sizes[:, None]
    given = np.repeat(np.array(system.layout.form.time_orders) > 0, system.mesh.size)
    return [state.ravel() for state in states], given
