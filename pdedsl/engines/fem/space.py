"""The finite element space on one mesh, as sparse matrices."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from pdedsl.arrays import Array, Indices
from pdedsl.engines.fem.basis import nodal_basis
from pdedsl.engines.fem.element import element
from pdedsl.engines.fem.fitted import FittedMesh
from pdedsl.engines.fem.tuning import TUNING
from pdedsl.geometry.triangulation import unit_rows
from pdedsl.numerics.refinement import NoSolutionError


class Space:
    """`dofs[c, k]` is the node that is the k-th of cell c. A *site* is such a pair, flattened.

    A gradient has a value at each site, and `dx` is the site's weight in the quadrature.
    `masses` are their sums at the nodes, and `widths` the sizes of the cells.
    """

    def __init__(self, mesh: FittedMesh, periodic: Sequence[int]) -> None:
        self.mesh = mesh
        cells = self.cells = mesh.cells
        self.dimension = cells.dimension
        self.element = element(self.dimension)
        basis = nodal_basis(cells)
        count, each = basis.dx.shape
        self.cell_of = np.repeat(np.arange(count), each)
        self.sites = cells.place(self.cell_of, np.tile(self.element.nodes, (count, 1)))
        self.periodic = periodic
        self.dofs = self._joined(basis.element_dofs.T.astype(np.intp))
        self.nodes = np.empty((self.dofs.max() + 1, self.dimension))
        self.nodes[self.dofs.ravel()] = self.sites
        self.dx = basis.dx.ravel()
        self.masses = np.bincount(self.dofs.ravel(), self.dx)
        self.widths = cells.volumes ** (1 / self.dimension)
        self.gather = selection(self.dofs.ravel(), len(self.nodes))
        self.mean = self.integral(self.gather, self.dx)
        self.gradients = []
        for axis in range(self.dimension):
            slopes = np.stack([function.grad[axis] for (function,) in basis.basis], -1)
            columns = np.repeat(self.dofs.astype(np.int32), each, 0).ravel()
            pointers = np.arange(count * each + 1, dtype=np.int32) * each
            matrix = sparse.csr_array((slopes.ravel(), columns, pointers), self.gather.shape)
            matrix.eliminate_zeros()
            self.gradients.append(matrix)
        self._find_boundary()

    def integral(self, tests: sparse.csr_array, weights: Array) -> sparse.csr_array:
        """From f at some points to Σ weight·f·test_i / mass_i, with a row of tests at each."""
        matrix = sparse.csr_array(tests.T)
        matrix.data *= weights[matrix.indices] / np.repeat(self.masses, np.diff(matrix.indptr))
        return matrix

    @cached_property
    def just_inside(self) -> Array:
        """The sites, moved a little into their cells."""
        rounding = 1e-13 * np.abs(self.cells.points).max() / self.widths
        shares = np.clip(rounding, TUNING.nudge, 0.01)[self.cell_of, None]
        return self.sites + shares * (self.cells.centres[self.cell_of] - self.sites)

    def _on_seam(self, points: Array, axis: int, end: int) -> np.ndarray:
        ends = self.cells.points[:, axis].min(), self.cells.points[:, axis].max()
        return np.abs(points[..., axis] - ends[end]) < 1e-9 * np.ptp(ends)

    def _joined(self, dofs: Indices) -> Indices:
        """Nodes on the upper end of a periodic axis become those on its lower end."""
        flat = dofs.ravel()
        for axis in self.periodic:
            lower, upper = (np.flatnonzero(self._on_seam(self.sites, axis, end)) for end in (0, 1))
            shift = np.ptp(self.cells.points[:, axis]) * np.eye(self.dimension)[axis]
            gaps, nearest = KDTree(self.sites[lower]).query(self.sites[upper] - shift)
            if gaps.max(initial=0) > 1e-7 * shift[axis]:
                raise NoSolutionError("The two ends of a periodic axis do not have the same mesh.")
            numbers = np.arange(flat.max() + 1)
            numbers[flat[upper]] = flat[lower[nearest]]
            flat = np.unique(numbers[flat], return_inverse=True)[1]
        return flat.reshape(dofs.shape)

    def _find_boundary(self) -> None:
        """Each of its facets has its own `rim` sites, with their `normals` and weights `ds`."""
        cells, facets = np.nonzero(self.cells.neighbours < 0)
        corners = self.cells.points[self.cells.facets[cells, facets]]
        is_open = np.ones(len(cells), bool)
        for axis in self.periodic:
            is_open &= ~(self._on_seam(corners, axis, 0) | self._on_seam(corners, axis, 1)).all(1)
        self.facets = (self.dimension + 1) * cells[is_open] + facets[is_open]
        cells, facets = cells[is_open], facets[is_open]
        weights = self.element.facet_weights[facets]
        self.facet_of, local = np.nonzero(weights)
        cells, facets = cells[self.facet_of], facets[self.facet_of]
        self.rim = cells * self.dofs.shape[1] + local
        areas = self.cells.areas(cells, facets, self.element.nodes[local])
        self.normals = unit_rows(areas)
        self.ds = np.linalg.norm(areas, axis=1) * weights[self.facet_of, local]

    def through_rim(self, axis: int | None) -> sparse.csr_array:
        """From F at the rim to ∮ F n φ_i / mass_i, with the normal's component along an axis."""
        weights = self.ds if axis is None else self.ds * self.normals[:, axis]
        return self.integral(self.gather[self.rim], weights)

    def by_parts(self, axis: int) -> sparse.csr_array:
        """From F at the sites to -∫ F ∂φ_i / mass_i."""
        return self.integral(self.gradients[axis], -self.dx)

    @cached_property
    def _groups(self) -> Indices:
        """The same for sites at one node within one piece of the mesh."""
        pieces = self.mesh.pieces[self.cell_of]
        if not pieces.any():
            return self.dofs.ravel()
        return np.unique(pieces * len(self.nodes) + self.dofs.ravel(), return_inverse=True)[1]

    @cached_property
    def _averaging(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        spread = selection(self._groups, int(self._groups.max()) + 1)
        shares = self.dx / np.bincount(self._groups, self.dx)[self._groups]
        return spread, sparse.csr_array(spread.T @ sparse.diags_array(shares))

    def fluctuation(self, values: Array | sparse.csr_array) -> Array | sparse.csr_array:
        """Values at the sites, less their means at the nodes. No mean reaches over an interface."""
        spread, mean = self._averaging
        return values - spread @ (mean @ values)

    @cached_property
    def vertices(self) -> Indices:
        """The nodes of the linear elements."""
        return np.unique(self.dofs[:, : self.dimension + 1])

    @cached_property
    def from_vertices(self) -> sparse.csr_array:
        """Linear interpolation."""
        site = np.empty(len(self.nodes), np.intp)
        site[self.dofs.ravel()] = np.arange(self.dofs.size)
        cells, local = np.divmod(site, self.dofs.shape[1])
        columns = np.searchsorted(self.vertices, self.dofs[cells, : self.dimension + 1])
        rows = np.broadcast_to(np.arange(len(site))[:, None], columns.shape)
        weights = self.element.nodes[local]
        used = weights > 0
        shape = len(site), len(self.vertices)
        return sparse.csr_array((weights[used], (rows[used], columns[used])), shape)


def selection(columns: Indices, width: int) -> sparse.csr_array:
    """The matrix that picks these entries of a vector."""
    pointers = np.arange(len(columns) + 1, dtype=np.int32)
    entries = np.ones(len(columns)), columns.astype(np.int32), pointers
    return sparse.csr_array(entries, (len(columns), width))
