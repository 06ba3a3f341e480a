"""The coarsest mesh of a domain."""

from functools import reduce
from itertools import pairwise

import numpy as np

from pdedsl.arrays import Array, Indices
from pdedsl.engines.fem.basis import MESHES
from pdedsl.engines.fem.fitted import FittedMesh
from pdedsl.engines.fem.outline import Outline
from pdedsl.geometry.surfaces import Surface
from pdedsl.geometry.triangulation import Triangulation
from pdedsl.language.mesh import Mesh
from pdedsl.language.simplices import EDGES, FACETS
from pdedsl.numerics.refinement import NoSolutionError

ON = 0.02  # of a facet's size: one whose nodes are all so near a surface lies on it
FOLDED = 0.02  # the least Jacobian of a curved cell, over that of the straight one
TRIES = 5  # of finer meshes, if netgen fails or curved cells fold


def first_mesh(outline: Outline, widths: Array, periodic: tuple[int, ...]) -> FittedMesh:
    """Cells are no wider than so much along each axis."""
    domain = outline.geometry.domain
    if isinstance(domain, Mesh):
        return _given(domain)
    if not (outline.slanted or outline.polygons):
        return _tensor(outline, widths)
    from pdedsl.engines.fem.cad import generate  # netgen is slow to import

    failure = NoSolutionError("netgen found no mesh whose curved cells do not fold.")
    for attempt in range(TRIES):
        try:
            cells, pieces = generate(outline, widths.min(), 1.4**attempt, periodic)
        except NoSolutionError as error:
            failure = error
            continue
        inside = outline.geometry.contains(cells.centres)
        kept = (np.bincount(pieces, inside) > np.bincount(pieces) / 2)[pieces]
        mesh = _tagged(_compact(cells, kept), pieces[kept], outline).snapped()
        if (mesh := _peeled(mesh)).folds.min() > FOLDED:
            return mesh
    raise failure


def _peeled(mesh: FittedMesh) -> FittedMesh:
    """Without folded cells that have two facets on the boundary. The other two take over."""
    cells = mesh.cells
    outer = np.where(cells.neighbours < 0, mesh.tags, -1)
    surface = outer.max(1)
    twice = ((outer == surface[:, None]).sum(1) == 2) & ((cells.neighbours < 0).sum(1) == 2)
    slivers = twice & (surface >= 0) & (mesh.folds <= FOLDED)
    if not slivers.any():
        return mesh
    bared = slivers[cells.neighbours] & (cells.neighbours >= 0)
    tags = np.where(bared, surface[cells.neighbours], mesh.tags)[~slivers]
    return FittedMesh(
        _compact(cells, ~slivers), mesh.pieces[~slivers], tags, mesh.surfaces
    ).snapped()


def _given(domain: Mesh) -> FittedMesh:
    cells = Triangulation.of(domain.cells.simplices)
    pieces = np.zeros(len(cells.cells), np.intp)
    for members in domain.cells.materials.values():
        pieces = np.unique(2 * pieces + np.isin(np.arange(len(pieces)), members), False, True)[1]
    return FittedMesh(cells, pieces, np.full(cells.cells.shape, -1))


def _tensor(outline: Outline, widths: Array) -> FittedMesh:
    """If all that it must fit is normal to the axes. A thin layer then costs few cells."""
    axes = [
        reduce(
            np.union1d,
            [np.linspace(a, b, int((b - a) / h + 0.99) + 1) for a, b in pairwise(ends)],
            ends,
        )
        for ends, h in zip(outline.planes, widths, strict=True)
    ]
    d = len(axes)
    whole = MESHES[d].init_tensor(*axes)
    vertices = whole.t.T.astype(np.intp)
    cells = Triangulation(whole.p.T, vertices, np.zeros((len(vertices), len(EDGES[d]), d)))
    cells = _compact(cells, outline.geometry.contains(cells.centres))
    layers = [
        np.searchsorted(ends, x) for ends, x in zip(outline.planes, cells.centres.T, strict=True)
    ]
    pieces = np.unique(np.column_stack(layers), axis=0, return_inverse=True)[1].ravel()
    return FittedMesh(cells, pieces, np.full(cells.cells.shape, -1))


def _compact(cells: Triangulation, kept: np.ndarray) -> Triangulation:
    if not kept.any():
        raise NoSolutionError("No cell of the mesh lies in the domain.")
    used, numbers = np.unique(cells.cells[kept], return_inverse=True)
    return Triangulation(cells.points[used], numbers.reshape(kept.sum(), -1), cells.bulges[kept])


def _tagged(cells: Triangulation, pieces: Indices, outline: Outline) -> FittedMesh:
    """In three dimensions the planes count too, as a curved edge may have to stay in one."""
    d, x = cells.dimension, outline.symbols
    surfaces = [surface for surface, _ in outline.slanted]
    for axis, ends in enumerate(outline.planes) if d == 3 else ():
        surfaces += [Surface(x[axis] - place, x, d) for place in ends]
    own, facets = np.nonzero((cells.neighbours < 0) | (pieces[cells.neighbours] != pieces[:, None]))
    corners = np.eye(d + 1)[FACETS[d][facets]]
    at = np.concatenate([corners, corners[:, EDGES[d - 1]].mean(2)], 1)
    nodes = cells.place(np.repeat(own, at.shape[1]), at.reshape(-1, d + 1)).reshape(len(at), -1, d)
    gaps = [np.nan_to_num(np.abs(s.distances(nodes)[0]).max(1), nan=np.inf) for s in surfaces]
    gaps.append(ON * np.ptp(nodes, axis=1).max(1))
    nearest = np.argmin(gaps, 0)
    tags = np.full(cells.cells.shape, -1)
    tags[own, facets] = np.where(nearest < len(surfaces), nearest, -1)
    return FittedMesh(cells, np.unique(pieces, return_inverse=True)[1], tags, surfaces)
