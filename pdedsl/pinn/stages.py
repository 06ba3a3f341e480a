"""How networks, batches, steps and weights grow from stage to stage, by default."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from pdedsl.language.geometry import Array
from pdedsl.pinn.continuation import rung
from pdedsl.pinn.settings import MLP, SOAP, Shape, Tucker

CONDITION_WEIGHTS = (2, 4, 8, 10)
DATA_WEIGHTS = (1, 0.5, 0.2, 0.1)  # falling, so that noise does not bend the equations

# Gauss-Newton steps on a dense network.
WIDTHS = (9, 12, 15, 18, 22, 26, 30)
GPU_WIDTHS = (12, 16, 20, 25, 30, 36, 42)
WAVY = 4.0  # from so many radians on, tanh needs too many neurons
SHARPNESS = (2, 4, 8, 16)  # a shift's k suits features this much smaller than the data's
EMPHASIS = (2, 4)  # of the residual's smooth means, without which fronts get pinned
ROWS_FOR_EACH_WEIGHT = 2.5
SETTLING_STEPS = (100, 150, 200, 300)

# First-order steps on a network of a fixed size.
FIRST_CYCLE = 400
MOST_CYCLES = 7
CYCLE_SHARPNESS = (3, 4, 5)  # these steps suffer more from a steep k
SCATTERED_POINTS, GRID_POINTS = 1024, 65_536
TIME_SHARE = 0.25  # a grid has fewer times than places along each axis

# A Tucker network that grows. These are its ranks in space, for one unknown on a plane.
RANKS = (40, 64, 112, 160)
RANK_STEPS = (400, 600, 1000, 2000, 4000)
RANK_SHARPNESS = (3, 4, 5.5, 6.5)
RANK_CONDITION_WEIGHT = 3
BRISK = SOAP(betas=(0.85, 0.92))  # its large batches need little averaging


@dataclass(frozen=True)
class Stage:
    index: int
    shape: Shape
    points: int
    steps: int
    sharpness: float
    condition_weight: float
    emphasis: float = 0.0

    @property
    def data_weight(self) -> float:
        return rung(DATA_WEIGHTS, self.index)


def dense(index: int, turns: Array, unknowns: int, capacity: int) -> MLP:
    width = int(rung(GPU_WIDTHS if capacity > 1 else WIDTHS, index)) + unknowns - 1
    if turns.max() > WAVY:
        first = width + min(int(turns.sum()), 30)
        return MLP(hidden=(first, width, width), first_activation="sin")
    return MLP(hidden=(width,) * 3)


def tucker(index: int, shares: Sequence[float], unknowns: int) -> Tucker:
    """The cores together have the same size for any three axes, and any number of unknowns."""
    rank = int(rung(RANKS, index))
    unit = rank * (TIME_SHARE / prod(shares) / unknowns) ** (1 / 3)
    return Tucker(hidden=(max(rank, 48),) * 3, ranks=tuple(round(unit * x) for x in shares))


def settling(index: int, shape: Shape, weights: float, rough: bool) -> Stage:
    """Gauss-Newton steps. `rough` tells that the equations have a graph."""
    points, steps = int(ROWS_FOR_EACH_WEIGHT * weights), int(rung(SETTLING_STEPS, index))
    sharpness, weight = rung(SHARPNESS, index), rung(CONDITION_WEIGHTS, index)
    return Stage(index, shape, points, steps, sharpness, weight, rung(EMPHASIS, index) * rough)


def cycle(index: int, shape: Shape, gridded: bool, growing: bool) -> Stage:
    """One rise and fall of a first-order optimizer's rate."""
    points = GRID_POINTS if gridded else SCATTERED_POINTS
    if growing and isinstance(shape, Tucker):
        if gridded:  # with fewer points than weights, noise at the fronts becomes a bias
            points = max(points // 2, prod(shape.ranks))
        steps, sharpness = int(rung(RANK_STEPS, index)), rung(RANK_SHARPNESS, index)
        return Stage(index, shape, points, steps, sharpness, RANK_CONDITION_WEIGHT)
    steps, sharpness = FIRST_CYCLE * 2**index, rung(CYCLE_SHARPNESS, index)
    return Stage(index, shape, points, steps, sharpness, CONDITION_WEIGHTS[0])
