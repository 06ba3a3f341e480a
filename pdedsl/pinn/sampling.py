"""Collocation points that follow the residual."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pdedsl.devices import upload
from pdedsl.language.geometry import Array
from pdedsl.scaling.places import Batch, Place

POOL_FACTOR = 8
POOL_STEPS = 6
GRID_STEPS = 100
BINS = 64


Score = Callable[[Batch], Tensor]


def _z_order(batch: Batch) -> NDArray[np.intp]:
    """An order of the points that keeps neighbours together."""
    columns = [x.cpu().numpy().astype(float) for x in batch.coordinates]
    columns = [(x - x.min()) / np.ptp(x) for x in columns if np.ptp(x)]
    bits = max(18 // max(len(columns), 1), 1)
    cells = [(x * (2**bits - 0.5)).astype(np.int64) for x in columns]
    code = np.zeros(len(batch.coordinates[0]), dtype=np.int64)
    for bit in reversed(range(bits)):
        for cell in cells:
            code = 2 * code + (cell >> bit & 1)
    return np.argsort(code, kind="stable")


def pooled(pool: Batch, count: int, rng: np.random.Generator) -> Batch:
    """Some of a fixed set of points."""
    x = pool.coordinates[0]
    return pool.take(
        upload(rng.integers(len(x), size=count), x.device), x.new_full((), count**-0.5)
    )


class Scattered:
    """Draws from a larger pool, half uniformly and half in proportion to the residual.

    Weights undo the preference, so the loss stays the plain mean square, with less noise.
    """

    def __init__(
        self, place: Place, adaptive: bool, fixed: int | None, rng: np.random.Generator
    ) -> None:
        self.place, self.rng, self.fixed = place, rng, fixed
        self.adaptive = adaptive and place.dimension > 0 and not fixed
        self.pool = place.uniform(fixed, rng) if fixed else None
        self.chance = np.zeros(0)
        self.age = 0

    def survey(self, count: int, score: Score) -> None:
        if self.adaptive and self.age % POOL_STEPS == 0:
            self.pool = self.place.uniform(POOL_FACTOR * count, self.rng)
            self.pool = self.pool.take(torch.from_numpy(_z_order(self.pool)), self.pool.weight)
            self.chance = _chances(score(self.pool).sqrt().cpu().numpy())
        self.age += 1

    def draw(self, count: int) -> Batch:
        if not self.pool:
            return self.place.uniform(count, self.rng)
        if self.fixed:
            return pooled(self.pool, count, self.rng)
        size = len(self.chance)
        marks = (np.arange(count) + self.rng.random()) / count
        picks = np.searchsorted(np.cumsum(self.chance), marks).clip(max=size - 1)
        index, repeats = np.unique(picks, return_counts=True)
        weight, like = np.sqrt(repeats / (count * size * self.chance[index])), self.place.like
        # Points of no weight make sizes recur, as oneDNN compiles a kernel for each.
        grain = max(count // 16, 1) if like.dtype == torch.float32 else 1
        spare = (0, -len(index) % grain)
        index, weight = np.pad(index, spare, "edge"), np.pad(weight, spare)
        return self.pool.take(upload(index, like.device), self.place.tensor(weight))


class Gridded:
    """A fresh stratified tensor grid on a box, denser along each axis where the residual is."""

    def __init__(
        self, place: Place, shares: list[float], adaptive: bool, rng: np.random.Generator
    ) -> None:
        self.place, self.shares, self.adaptive, self.rng = place, shares, adaptive, rng
        self.ranges = place.ranges.T
        self.chances = [np.full(BINS, 1 / BINS) for _ in self.ranges]
        self.age = 0

    def survey(self, count: int, score: Score) -> None:
        if self.adaptive and self.age % GRID_STEPS == 0:
            self._survey(self._counts(count), score)
        self.age += 1

    def draw(self, count: int) -> Batch:
        return self._grid(self._counts(count), self.chances)

    def _counts(self, count: int) -> list[int]:
        free = [share for share, (lo, hi) in zip(self.shares, self.ranges, strict=True) if lo < hi]
        unit = (count / np.prod(free)) ** (1 / len(free))
        return [max(round(unit * share), 2) for share in self.shares]

    def _survey(self, counts: list[int], score: Score) -> None:
        flat = [np.full(BINS, 1 / BINS)] * len(counts)
        squares = score(self._grid(counts, flat)).cpu().numpy()
        for axis, n in enumerate(squares.shape):
            along = np.sqrt(np.moveaxis(squares, axis, 0).reshape(n, -1).mean(1))
            binned = np.interp((np.arange(BINS) + 0.5) / BINS, (np.arange(n) + 0.5) / n, along)
            self.chances[axis] = (self.chances[axis] + _chances(binned, 0.3)) / 2

    def _grid(self, counts: list[int], chances: list[Array]) -> Batch:
        columns, weights = [], []
        for axis, ((lo, hi), n, chance) in enumerate(
            zip(self.ranges, counts, chances, strict=True)
        ):
            n = n if lo < hi else 1
            marks = (np.arange(n) + self.rng.random(n)) / n
            share = np.interp(marks, np.r_[0, np.cumsum(chance)], np.linspace(0, 1, BINS + 1))
            density = BINS * chance[(share * BINS).astype(int).clip(max=BINS - 1)]
            shape = [-1 if i == axis else 1 for i in range(len(counts))]
            columns.append(self.place.tensor((lo + share * (hi - lo)).reshape(shape)))
            weights.append(self.place.tensor(((n * density) ** -0.5).reshape(shape)))
        return Batch(columns, [], reduce(torch.mul, weights))


def _chances(sizes: Array, uniform: float = 0.5) -> Array:
    sizes = np.nan_to_num(sizes.astype(float), posinf=0) + 1e-300
    return uniform / len(sizes) + (1 - uniform) * sizes / sizes.sum()
