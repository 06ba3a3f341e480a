"""Space the nodes of an axis by how much a coarser solution bends along it."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from pdedsl.arrays import Array
from pdedsl.engines.grid.mesh import Mesh1D
from pdedsl.engines.grid.tuning import TUNING


def graded(coarse: Mesh1D, cells: int, frames: Array, durations: Array) -> Mesh1D:
    """`frames` has the shape (times, unknowns, other axes ..., nodes of this axis)."""
    x, bends = coarse.nodes[: coarse.size], np.zeros((frames.shape[1], coarse.size - 2))
    for frame, duration in zip(frames, durations, strict=True):
        slopes = np.diff(frame.astype(float)) / np.diff(x)
        bends += duration * np.square(np.diff(slopes) / (x[2:] - x[:-2]) * coarse.period**2).mean(
            tuple(range(1, frame.ndim - 1))
        )
    sizes = np.array(
        [np.abs(frames[:: 1 + len(frames) // 8, n]).max() for n in range(len(bends))], float
    )
    # The power 1/5 of a squared second derivative gives the least L2 error at second order.
    wanted = ((bends / (sizes[:, None] ** 2 + 1e-300)).sum(0) / durations.sum() + 1e-4) ** 0.2
    edges = np.linspace(coarse.nodes[0], coarse.nodes[-1], TUNING.grading_bins + 1)
    density = np.interp((edges[1:] + edges[:-1]) / 2, x[1:-1], wanted)
    density = gaussian_filter1d(
        density,
        TUNING.grading_blur * TUNING.grading_bins,
        mode="wrap" if coarse.periodic else "reflect",
    )
    shares = np.cumsum(
        np.r_[0, TUNING.uniform_share + (1 - TUNING.uniform_share) * density / density.mean()]
    )
    nodes = CubicSpline(shares, edges)(np.linspace(0, shares[-1], cells + 1))
    nodes[-1] = edges[-1]
    return Mesh1D(nodes, coarse.periodic)
