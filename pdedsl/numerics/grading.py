"""Geometric grading along one axis: h(x) = growth · (width + the distance from a spot)."""

from collections.abc import Sequence

import numpy as np

from pdedsl.analysis.spots import Spot
from pdedsl.arrays import Array


class Grading:
    """Each cell is 1 + `growth` times as long as its neighbour towards the nearest spot."""

    def __init__(self, spots: Sequence[Spot], axis: int, growth: float) -> None:
        own = [(s.lo[axis], s.hi[axis], s.widths[axis]) for s in spots if s.axes[axis]]
        self.lo, self.hi, self.widths = np.reshape(own, (-1, 3)).T
        self.growth = growth

    def spacing(self, x: Array | float) -> Array:
        column = np.asarray(x)[..., None]
        distances = np.maximum(self.lo - column, column - self.hi).clip(0)
        return self.growth * (self.widths + distances).min(-1, initial=np.inf)

    def edges(self, lo: float, hi: float) -> Array:
        """Places between which the spacing is all but constant."""
        distances = np.outer(np.geomspace(1, 1e12, 600) - 1, self.widths)
        places = np.concatenate([self.lo - distances, self.hi + distances]).ravel()
        return places[(lo < places) & (places < hi)]

    def cells(self, lo: float, hi: float) -> float:
        """∫dx/h"""
        edges = np.union1d([lo, hi], self.edges(lo, hi))
        return float((np.diff(edges) / self.spacing((edges[1:] + edges[:-1]) / 2)).sum())
