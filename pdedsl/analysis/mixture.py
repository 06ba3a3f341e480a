"""Points of which half gather at the spots, on every scale from theirs to the domain's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pdedsl.analysis.spots import Spot
from pdedsl.arrays import Array
from pdedsl.geometry.shapes import Geometry
from pdedsl.runtime.devices import upload

SHARE = 0.5
TRIALS = 20_000  # to find how many points the boxes lose outside the domain


class Mixture:
    """Of the uniform distribution and those on nested `boxes`, of shape (2, boxes, coordinates).

    It lives between `lo` and `hi`, which may coincide on some axes, and within a `geometry`.
    """

    def __init__(
        self, spots: Sequence[Spot], lo: Array, hi: Array, geometry: Geometry | None = None
    ) -> None:
        self.geometry = geometry
        self.free = lo < hi
        nests = [_nest(spot, lo, hi) for spot in spots if (spot.axes & self.free).any()]
        self.boxes = np.concatenate([np.zeros((2, 0, len(lo))), *nests], 1)
        sizes = (self.boxes[1] - self.boxes[0])[:, self.free] / (hi - lo)[self.free]
        self.heights = SHARE * (geometry.filling if geometry else 1) / sizes.prod(1) / len(sizes)
        self.base = 1 - SHARE * bool(self)
        if self and geometry:
            lost = ~self._contains(self._in_boxes(TRIALS, np.random.default_rng(0)))
            self.base += SHARE * float(lost.mean())

    def __bool__(self) -> bool:
        return bool(self.boxes.shape[1])

    def gather(self, uniform: Array, rng: np.random.Generator) -> Array:
        """Move the last of some uniform points, so that the others are still a lattice."""
        if self and (count := int(SHARE * len(uniform))):
            moved = self._in_boxes(count, rng)
            moved = moved[self._contains(moved)]
            return np.vstack([uniform[: len(uniform) - len(moved)], moved])
        return uniform

    def density(self, coordinates: Sequence[Tensor]) -> Tensor:
        """Relative to the uniform one."""
        x = coordinates[0]
        lo, hi = upload(self.boxes, x.device, x.dtype)
        inside = torch.ones((), dtype=torch.bool, device=x.device)
        for axis in np.flatnonzero(self.free).tolist():
            column = coordinates[axis][..., None]
            inside = inside & (lo[:, axis] <= column) & (column <= hi[:, axis])
        return self.base + (inside * upload(self.heights, x.device, x.dtype)).sum(-1)

    def _in_boxes(self, count: int, rng: np.random.Generator) -> Array:
        marks = (np.arange(count) + rng.random()) * self.boxes.shape[1] / count
        lo, hi = self.boxes[:, marks.astype(int)]
        unit = lattice(count, np.zeros(len(self.free)), self.free.astype(float), rng)
        return lo + unit * (hi - lo)

    def _contains(self, points: Array) -> np.ndarray:
        if self.geometry is None:
            return np.ones(len(points), bool)
        return self.geometry.contains(points[:, : self.geometry.dimension])


def _nest(spot: Spot, lo: Array, hi: Array) -> Array:
    """In a higher dimension the volume grows faster, so the boxes grow more slowly."""
    middle, half = (spot.lo + spot.hi) / 2, (spot.hi - spot.lo) / 2
    ratio = max(4 ** (1 / spot.axes.sum()), 1.5)
    largest = ((hi - lo) / half)[spot.axes].max() / 4
    first = -2 if spot.axes.sum() > 2 else 0  # there, a peak fills little of its box
    powers = np.arange(first, max(np.log(max(largest, 1)) / np.log(ratio), 1))
    halves = half * np.where(spot.axes, ratio ** powers[:, None], 1)
    boxes = np.array([np.maximum(middle - halves, lo), np.minimum(middle + halves, hi)])
    present = np.where(lo < hi, boxes[0] < boxes[1], boxes[0] <= boxes[1]).all(1)
    return boxes[:, present]


def lattice(count: int, lo: Array, hi: Array, rng: np.random.Generator) -> Array:
    """Uniform points with little noise in their means: a Kronecker sequence, shifted at random."""
    free = lo < hi
    ratio = 2.0
    for _ in range(30):  # the golden ratio of this dimension
        ratio = (1 + ratio) ** (1 / max(int(free.sum()) + 1, 2))
    steps = np.arange(count)[:, None] * ratio ** -np.cumsum(free, dtype=float)
    unit = (steps + rng.random(len(lo))) % 1 if free.sum() <= 6 else rng.random(steps.shape)
    return lo + unit * (hi - lo)
