"""Falling jumps on a mesh: each node takes the jump's mean over its own cell.

That is of second order where the solution crosses the jump, and pins no front to the mesh.
Where the solution rests on the jump, a least width decides for the side of the envelope.
"""

import numpy as np

from pdedsl.arrays import Array

FLAT = 1e-30  # a k so small that the ramp is a constant


def ramp_parameters(
    argument: Array, height: Array, spread: Array, least: float, lower: bool, frozen: bool
) -> tuple[Array, Array]:
    """k and the centring at each node, for a ramp that is `spread` wide, and at least `least`.

    A frozen ramp is constant. A negative `least` takes the other envelope.
    """
    late = (height > 0) == lower
    width = np.hypot(spread, least)
    share = 0.5 + (argument + np.where(late, -least, least)) / width
    slope = FLAT / width if frozen else 1 / width
    offset = (share.clip(0, 1) if frozen else share) - slope * argument
    return slope * np.where(height == 0, 1, np.abs(height)), 2 * np.where(late, offset, 1 - offset)
