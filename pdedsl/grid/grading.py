"""Space the nodes of an axis by how much a coarser solution bends along it."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from pdedsl.grid.mesh import Line
from pdedsl.language.geometry import Array

BINS = 512
BLUR = 0.02  # of the axis: neighbouring cells must be alike, or stencils lose their order
UNIFORM = 0.15  # the share of the nodes that is spread evenly, for what the coarse mesh missed


def graded(line: Line, cells: int, frames: Array, durations: Array) -> Line:
    """`frames` has the shape (times, unknowns, other axes ..., nodes of the line)."""
    x, bends = line.nodes[: line.size], np.zeros((frames.shape[1], line.size - 2))
    for frame, duration in zip(frames, durations, strict=True):
        slopes = np.diff(frame.astype(float)) / np.diff(x)
        bends += duration * np.square(np.diff(slopes) / (x[2:] - x[:-2]) * line.period**2).mean(
            tuple(range(1, frame.ndim - 1))
        )
    sizes = np.array(
        [np.abs(frames[:: 1 + len(frames) // 8, n]).max() for n in range(len(bends))], float
    )
    # The power 1/5 of a squared second derivative gives the least L2 error at second order.
    wanted = ((bends / (sizes[:, None] ** 2 + 1e-300)).sum(0) / durations.sum() + 1e-4) ** 0.2
    edges = np.linspace(line.nodes[0], line.nodes[-1], BINS + 1)
    density = np.interp((edges[1:] + edges[:-1]) / 2, x[1:-1], wanted)
    density = gaussian_filter1d(density, BLUR * BINS, mode="wrap" if line.periodic else "reflect")
    shares = np.cumsum(np.r_[0, UNIFORM + (1 - UNIFORM) * density / density.mean()])
    nodes = CubicSpline(shares, edges)(np.linspace(0, shares[-1], cells + 1))
    nodes[-1] = edges[-1]
    return Line(nodes, line.periodic)
