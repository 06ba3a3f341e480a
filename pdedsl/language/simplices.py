"""Triangles and tetrahedra as arrays. Facet f of a cell is the one opposite its vertex f."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdedsl.arrays import Array, Indices, label_rows

EDGES = {
    1: np.array([(0, 1)]),
    2: np.array([(0, 1), (1, 2), (0, 2)]),
    3: np.array([(0, 1), (1, 2), (0, 2), (0, 3), (1, 3), (2, 3)]),
}
FACETS = {d: np.array([np.delete(np.arange(d + 1), f) for f in range(d + 1)]) for d in EDGES}


@dataclass(frozen=True, eq=False)
class Simplices:
    """`cells` are rows of vertices. `bulges[c, e]` moves the middle of an edge off its chord.

    So a cell is x(λ) = Σ λ_i x_i + Σ 4 λ_a λ_b bulge_ab, in barycentric coordinates λ.
    """

    points: Array
    cells: Indices
    bulges: Array

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def facets(self) -> Indices:
        """Their vertices, for each cell."""
        return self.cells[:, FACETS[self.dimension]]

    @cached_property
    def neighbours(self) -> Indices:
        """The cell beyond each facet, or -1."""
        d = self.dimension
        labels = label_rows(self.facets.reshape(-1, d))
        own = np.arange(len(labels)) // (d + 1)
        others = np.bincount(labels, own)[labels].astype(int) - own
        return np.where(np.bincount(labels)[labels] == 2, others, -1).reshape(-1, d + 1)

    @cached_property
    def volumes(self) -> Array:
        """Of the straight cells, times d!."""
        corners = self.points[self.cells]
        return np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))
