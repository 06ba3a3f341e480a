"""The grid engine's tuned numbers. A tuple has an entry for each dimension, from 0."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Tuning:
    # Meshes.
    first_cells: tuple[int, ...] = (0, 64, 16, 8)  # along an axis; fewer save no time
    most_first_cells: tuple[int, ...] = (0, 1024, 128, 24)  # leaves room for three meshes
    cells_for_a_radian: int = 2  # of the data, so that the first mesh sees every wave
    ratios: tuple[float, ...] = (2.0, 2.0, 1.5, 1.4)  # each mesh costs about 4 times the last
    most_unknowns: tuple[float, ...] = (inf, 2**17, 2**19, 2**19)  # rounding in 1-D, else memory
    layer_cells: int = 3  # at least, between two interfaces: a cubic must fit
    cut_samples: tuple[int, ...] = (0, 32, 8, 3)  # along each axis of half a cell that is cut
    grading_bins: int = 512  # of the density of nodes along an axis
    grading_blur: float = 0.02  # of the axis: cells must be like their neighbours, for the order
    uniform_share: float = 0.15  # of the nodes, for what the coarser mesh missed

    # Evolution.
    front_blur: float = 0.3  # times √N of N cells: a front then moves a cell or so in a step
    cell_samples: tuple[int, ...] = (1, 64, 4, 2)  # along each axis, for the mean of rough data
    rough: float = 0.02  # of the data's range: a cell's mean this far from its node shows a jump

    # Steady states.
    search_levels: tuple[int, ...] = (0, 3, 1, 0)  # the finest mesh on which a start is cheap


TUNING = Tuning()
