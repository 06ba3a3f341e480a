"""Uniform points on the regions of a problem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdedsl.arrays import Array
from pdedsl.geometry.shapes import Geometry
from pdedsl.ir.interfaces import Interfaces
from pdedsl.ir.regions import Region
from pdedsl.language.domains import Box, Face
from pdedsl.runtime import ranks
from pdedsl.runtime.devices import upload

Interval = tuple[float, float]


@dataclass(frozen=True)
class Batch:
    """Points as broadcastable columns. The sum of (weight * r)² estimates the mean of r².

    `given` holds a block's further inputs: normals on a boundary, and the values of data.
    """

    coordinates: list[Tensor]
    given: list[Tensor]
    weight: Tensor

    def take(self, index: Tensor | slice, weight: Tensor) -> "Batch":
        return Batch([x[index] for x in self.coordinates], [n[index] for n in self.given], weight)

    def shard(self) -> "Batch":
        """This rank's points. A grid is cut along its first axis."""
        own, rows = slice(ranks.rank(), None, ranks.count()), len(self.coordinates[0])

        def cut(x: Tensor) -> Tensor:
            return x[own] if x.ndim and len(x) == rows else x

        return Batch([*map(cut, self.coordinates)], [*map(cut, self.given)], cut(self.weight))


@dataclass(frozen=True)
class SamplingRegion:
    """A region in one time slab, and the dtype and device of its points.

    Inside, a thin layer between two `interfaces` gets more than its share of the points.
    """

    region: Region
    geometry: Geometry | None
    family: tuple[Interval, ...]
    span: Interval | None
    like: Tensor
    spread: float | None = None
    interfaces: Interfaces | None = None

    @property
    def dimension(self) -> int:
        if self.region.kind == "data":
            return 0
        return len(self.ranges.T) - (self.region.kind != "interior")

    @property
    def faces(self) -> int:
        if self.region.kind == "interface" and self.interfaces:
            return len(self.interfaces)
        return len(self.region.faces) or 1

    @property
    def ranges(self) -> Array:
        """The ends of each coordinate, as two rows."""
        space = zip(self.geometry.lo, self.geometry.hi, strict=True) if self.geometry else ()
        time = [(self.span[0], self.span[self.region.kind != "initial"])] if self.span else []
        return np.array([*space, *self.family, *time]).T

    def uniform(self, count: int, rng: np.random.Generator) -> Batch:
        if data := self.region.observations:
            rows = np.arange(len(data.values))
            rows = rows if count >= len(rows) else rng.choice(len(rows), count, replace=False)
            points, given = data.points[rows], data.values[rows, None]
        elif self.region.kind == "boundary":
            each = -(-count // self.faces) if self.dimension else 2
            draws = [self._on(face, each, rng) for face in self.region.faces]
            points, given = (np.concatenate(column) for column in zip(*draws, strict=True))
            if self.interfaces:  # one may lie on the boundary, and the material inside counts
                points[:, : given.shape[1]] -= self.interfaces.nudge * given
        elif self.region.kind == "interface" and self.interfaces:
            count = count if self.dimension else 2 * self.faces
            scattered = rng.permutation(self._inside(count, rng))
            points, given = self.interfaces.project(scattered, int(rng.integers(self.faces)))
        else:
            points = self._inside(count if self.dimension else 2, rng)
            given = points[:, :0]
        weight = self.like.new_full((), len(points) ** -0.5)
        return Batch([*map(self.tensor, points.T)], [*map(self.tensor, given.T)], weight)

    def _inside(self, count: int, rng: np.random.Generator) -> Array:
        geometry, (lo, hi) = self.geometry, self.ranges
        if self.spread and geometry:
            points = rng.uniform(lo, hi, (count, len(lo)))
            middle = (geometry.lo + geometry.hi) / 2
            points[:, : len(middle)] = rng.normal(middle, self.spread, (count, len(middle)))
            return points
        if not geometry or isinstance(geometry.domain, Box):
            return self._into_layers(lattice(count, lo, hi, rng))
        if geometry.filling > 0.2:
            points = self._into_layers(lattice(int(count / geometry.filling) + 32, lo, hi, rng))
            return points[geometry.contains(points[:, : geometry.dimension])]
        others = lattice(count, lo[geometry.dimension :], hi[geometry.dimension :], rng)
        return np.hstack([geometry.inside(count, rng), others])

    @cached_property
    def _layers(self) -> dict[int, tuple[Array, Array]]:
        """For each layered axis, the ends of its layers, and those ends with thin ones widened."""
        layers = {}
        if self.region.kind == "interior" and self.interfaces:
            for axis, planes in enumerate(self.interfaces.planes):
                lo, hi = self.ranges[:, axis]
                ends = np.r_[lo, planes, hi]
                widths = np.maximum(np.diff(ends), (hi - lo) / (2 * len(ends)))
                if len(planes):
                    layers[axis] = ends, lo + np.r_[0, widths.cumsum()] * (hi - lo) / widths.sum()
        return layers

    def _into_layers(self, points: Array) -> Array:
        for axis, (ends, widened) in self._layers.items():
            points[:, axis] = np.interp(points[:, axis], widened, ends)
        return points

    def weights(self, batch: Batch) -> Tensor:
        """Those of the batch, times how much each point's layer is thinner than its share.

        Across a thin layer it is the residual's integral that counts: it is the flux that is lost.
        """
        weight = batch.weight
        for axis, (ends, widened) in self._layers.items():
            layer = torch.bucketize(batch.coordinates[axis].contiguous(), self.tensor(ends[1:-1]))
            weight = weight * self.tensor(np.diff(ends) / np.diff(widened))[layer]
        return weight

    def _on(self, face: Face, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        assert self.geometry is not None
        (lo, hi), (points, normals) = self.ranges, self.geometry.on(face, count, rng)
        space = self.geometry.dimension
        if isinstance(self.geometry.domain, Box):
            axis = self.geometry.axis(face)
            lo[axis] = hi[axis] = points[0, axis]
            return lattice(count, lo, hi, rng), normals
        return np.hstack([points, lattice(count, lo[space:], hi[space:], rng)]), normals

    def tensor(self, values: Array) -> Tensor:
        return upload(values, self.like.device, self.like.dtype)


def lattice(count: int, lo: Array, hi: Array, rng: np.random.Generator) -> Array:
    """Uniform points with little noise in their means: a Kronecker sequence, shifted at random."""
    free = lo < hi
    ratio = 2.0
    for _ in range(30):  # the golden ratio of this dimension
        ratio = (1 + ratio) ** (1 / max(free.sum() + 1, 2))
    steps = np.arange(count)[:, None] * ratio ** -np.cumsum(free, dtype=float)
    unit = (steps + rng.random(len(lo))) % 1 if free.sum() <= 6 else rng.random(steps.shape)
    return lo + unit * (hi - lo)
