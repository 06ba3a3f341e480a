"""Discrete divergences: the fluxes through the faces of each control volume, over its size.

What leaves one volume enters the next, so sums over the volumes are conserved.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pdedsl.arrays import Array
from pdedsl.engines.grid.balances import Balances, Flux, FluxTerm
from pdedsl.engines.grid.channels import ChannelMatrices, Site
from pdedsl.engines.grid.layout import Patch
from pdedsl.engines.grid.means import Volumes
from pdedsl.engines.grid.mesh import Mesh
from pdedsl.ir.interfaces import Interfaces
from pdedsl.numerics.bdf import BDFCoefficients
from pdedsl.runtime.devices import on_host


@dataclass(frozen=True)
class _Faces:
    """A flux at a site. `matrix` gives its part of one divergence."""

    flux: Flux
    site: Site
    volumes: Volumes
    widths: Tensor
    matrix: sparse.csr_array


class Divergences:
    """Of all flux terms in turn, each at the nodes of its equation's patch."""

    def __init__(
        self,
        balances: Balances,
        patches: Sequence[Patch],
        interfaces: Interfaces | None,
        mesh: Mesh,
        sizes: Array,
        depth: int,
    ) -> None:
        self.mesh = mesh
        self.interfaces = interfaces
        self.patches = [
            next(p for p in patches if p.index == 0 and term.row in p.rows)
            for term in balances.terms
        ]
        groups = list(map(self._faces, balances.terms, self.patches))
        self.faces = [faces for group in groups for faces in group]
        blocks = [sparse.hstack([faces.matrix for faces in group]) for group in groups]
        self.matrix = sparse.csr_array(sparse.block_diag(blocks))
        self.starts = np.cumsum([0, *(len(patch.nodes) for patch in self.patches)])
        self.channels = ChannelMatrices([faces.site for faces in self.faces], mesh, sizes, depth)
        firsts = np.cumsum([0, *(len(faces.site.nodes) for faces in self.faces)])
        face_of_channel = np.concatenate([
            np.tile(first + np.arange(len(faces.site.nodes)), len(faces.site.channels))
            for first, faces in zip(firsts, self.faces, strict=False)
        ])  # fmt: skip
        self._of_channels = self.matrix[:, face_of_channel]

    def _faces(self, term: FluxTerm, patch: Patch) -> list[_Faces]:
        n, axis, shift = term.axis, self.mesh.axes[term.axis], patch.shifts[term.axis]
        inner = axis.differences(shift)
        if not term.differenced:
            inner = sparse.csr_array(abs(inner) * np.diff(axis.extents(0.5), axis=0) / 2)
        kinds = [(term.inside, inner, 0.0 if shift else 0.5, False)]
        for side, flux in () if shift else term.walls.items():
            end = 0 if side < 0 else axis.cells
            entry = side / np.diff(axis.extents(0)[:, end])
            matrix = sparse.csr_array((entry, ([end], [end])), (axis.size, axis.size))
            kinds.append((flux, matrix, 0.0, True))
        found = []
        for flux, differences, face_shift, is_wall in kinds:
            matrix = self.mesh.along(n, differences)[patch.nodes]
            if len(nodes := np.unique(matrix.indices)):
                shifts = (*patch.shifts[:n], face_shift, *patch.shifts[n + 1 :])
                centres, corners = self.mesh.points(shifts)[nodes], self.mesh.extents(shifts, nodes)
                if is_wall:
                    centres[:, n] = corners[..., n] = self._just_inside(centres[:, n], n)
                volumes = Volumes(flux.coefficients, self.interfaces, self.mesh, centres, corners)
                found.append(
                    _Faces(
                        flux,
                        Site(flux.channels, nodes, shifts),
                        volumes,
                        on_host(corners[1, :, n] - corners[0, :, n]),
                        matrix[:, nodes],
                    )
                )
        return found

    def _just_inside(self, on_wall: Array, axis: int) -> Array:
        """A coefficient may jump on the wall itself."""
        nudge = self.interfaces.nudge if self.interfaces is not None else 0
        return on_wall - nudge * np.sign(on_wall - self.mesh.axes[axis].nodes[1])

    def at(self, bdf: BDFCoefficients) -> Callable[[Array], tuple[Array, Array]]:
        """From a state, the divergences, and the slope of each flux in each of its channels."""
        time = [] if bdf.time is None else [on_host(bdf.time)]
        programs = [
            faces.flux.program.partial(
                *map(on_host, faces.volumes.centres.T),
                *time,
                faces.widths,
                *faces.volumes.inputs(bdf.time),
            )
            for faces in self.faces
        ]

        @torch.enable_grad()
        def linearize(state: Array) -> tuple[Array, Array]:
            fluxes, slopes = [], []
            for program, stacked in zip(programs, self.channels.values(state, bdf), strict=True):
                flux = program(*stacked.requires_grad_())[0].expand(stacked.shape[1])
                fluxes.append(flux.detach())
                if len(stacked):
                    slopes.append(torch.autograd.grad(flux.sum(), stacked)[0].flatten())
            return self.matrix @ torch.cat(fluxes).numpy(), torch.cat(slopes).numpy()

        return linearize

    def jacobian(self, slopes: Array, bdf: BDFCoefficients) -> sparse.csr_array:
        chain = self._of_channels.copy()
        chain.data *= slopes[chain.indices]
        return chain @ self.channels.jacobian(bdf)
