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
    growths: tuple[float, ...] = (
        0.25,
        0.25,
        0.6,
        0.9,
    )  # of cells away from a spot, on a first mesh
    layer_cells: int = 3  # at least, between two interfaces: a cubic must fit
    cut_samples: tuple[int, ...] = (0, 32, 8, 3)  # along each axis of half a cell that is cut
    grading_bins: int = 512  # of the density of nodes along an axis
    grading_blur: float = 0.02  # of the axis: cells must be like their neighbours, for the order
    uniform_share: float = 0.15  # of the nodes, for what the coarser mesh missed

    # Evolution.
    first_steps: tuple[int, ...] = (12, 12, 20, 20)  # for a radian of the data
    most_steps: int = 2**20  # that the spots may ask for: some ten minutes
    shown_times: int = 8  # of a result with no solved mesh: enough for any stencil
    bdf_orders: tuple[int, ...] = (4, 2, 2, 2)  # beyond 2, waves on a mesh are unstable
    front_blur: float = 0.3  # times √N of N cells: a front then moves a cell or so in a step
    cell_samples: tuple[int, ...] = (1, 64, 4, 2)  # along each axis, for the mean of rough data
    rough: float = 0.02  # of the data's range: a cell's mean this far from its node shows a jump

    # Regularization. Both k and the ramps' slopes rise as 1/h², like the scheme's accuracy.
    envelope_k: float = 4096.0  # for cusps on the first mesh, in natural units
    least_width: float = 1e-6  # of a ramp on the first mesh, in sizes of its argument
    narrowest: float = 1e-10  # a narrower ramp would be set off by rounding
    gentle_k: float = 0.01  # in natural units: a proximal step with it never leaps a jump

    # Steady states.
    precision: float = 1e-8  # of a Newton step, in sizes of the state
    continuation: tuple[tuple[float, float], ...] = (  # k for cusps, and the ramps' least width
        (1, 3), (4, 1), (16, 0.3), (64, 0.1), (256, 0.03), (1024, 0.01),
    )  # fmt: skip
    monotone_sweeps: int = 300  # each moves a front by a cell at least
    extreme_unknowns: int = 10_000  # beyond this, a coarser mesh has chosen the branch
    search_levels: tuple[int, ...] = (0, 3, 1, 0)  # the finest mesh on which a start is cheap
    search_modes: int = 24  # unstable ones of each state, along which others branch off
    search_tol: float = 1e-4  # states are refined this far, so that false ones drop out
    stability_unknowns: int = 1200  # the eigenvalues are those of a dense matrix


TUNING = Tuning()
