"""The matrices that take a state to the channels of a pointwise program."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pdedsl.arrays import Array, Indices
from pdedsl.compiler.operators import Channel
from pdedsl.engines.classical.patches import ChannelMatrices
from pdedsl.engines.grid.mesh import Mesh


@dataclass(frozen=True)
class Stencils:
    """`sizes` are those of the unknowns, and `depth` is the highest order in time."""

    mesh: Mesh
    sizes: Array
    depth: int

    def at(
        self, channels: Sequence[Channel], nodes: Indices, shifts: tuple[float, ...]
    ) -> ChannelMatrices:
        """At some nodes, each moved by a share of a cell along each axis."""
        empty = sparse.csr_array((0, len(self.sizes) * self.mesh.size))
        return ChannelMatrices([
            sparse.vstack([empty, *(self._rows(c, nodes, shifts, n) for c in channels)], "csr")
            for n in range(self.depth + 1)
        ])  # fmt: skip

    def _rows(
        self, channel: Channel, nodes: Indices, shifts: tuple[float, ...], in_time: int
    ) -> sparse.csr_array:
        space, total = len(self.mesh.axes), sparse.csr_array((len(nodes), self.mesh.size))
        for orders, c in channel.operator:
            if sum(orders[space:]) == in_time:
                total = total + c * self.mesh.derivative(orders[:space], shifts)[nodes]
        place = np.eye(len(self.sizes))[[channel.unknown]] * self.sizes[channel.unknown]
        return sparse.kron(place, total, "csr")
