"""The matrices that take a state to the channels of pointwise programs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pdedsl.arrays import Array, Indices
from pdedsl.compiler.operators import Channel
from pdedsl.engines.grid.mesh import Mesh
from pdedsl.numerics.bdf import BDFCoefficients


@dataclass(frozen=True)
class Site:
    """Channels at some nodes, each moved by a share of a cell along each axis."""

    channels: Sequence[Channel]
    nodes: Indices
    shifts: tuple[float, ...]


class ChannelMatrices:
    """`in_time[n]` acts on the n-th time derivative. Rows run over sites, channels and nodes."""

    def __init__(self, sites: Sequence[Site], mesh: Mesh, sizes: Array, depth: int) -> None:
        self.sites = sites
        self.mesh = mesh
        self.sizes = sizes
        self.starts = np.cumsum([0, *(len(site.nodes) * len(site.channels) for site in sites)])
        empty = sparse.csr_array((0, len(sizes) * mesh.size))
        self.in_time = [
            sparse.vstack([empty, *(self._rows(s, c, n) for s in sites for c in s.channels)], "csr")
            for n in range(depth + 1)
        ]

    def _rows(self, site: Site, channel: Channel, in_time: int) -> sparse.csr_array:
        space, total = len(self.mesh.axes), sparse.csr_array((len(site.nodes), self.mesh.size))
        for orders, c in channel.operator:
            if sum(orders[space:]) == in_time:
                total = total + c * self.mesh.derivative(orders[:space], site.shifts)[site.nodes]
        place = np.eye(len(self.sizes))[[channel.unknown]] * self.sizes[channel.unknown]
        return sparse.kron(place, total, "csr")

    def values(self, state: Array, bdf: BDFCoefficients) -> list[Tensor]:
        """For each site, its channels as rows."""
        values = self.in_time[0] @ state
        for n, known in enumerate(bdf.history, 1):
            values += self.in_time[n] @ (bdf.rate**n * state + known)
        return [
            torch.from_numpy(values[a:b]).view(len(site.channels), len(site.nodes))
            for site, (a, b) in zip(self.sites, pairwise(self.starts), strict=True)
        ]

    def jacobian(self, bdf: BDFCoefficients) -> sparse.csr_array:
        matrix = self.in_time[0]
        for n in range(1, len(bdf.history) + 1):
            if self.in_time[n].nnz:
                matrix = matrix + bdf.rate**n * self.in_time[n]
        return matrix
