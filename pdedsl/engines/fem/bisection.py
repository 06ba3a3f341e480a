"""Conforming refinement, by netgen."""

import numpy as np

from pdedsl.arrays import Array, Indices, Mask


def bisect(points: Array, cells: Indices, marked: Mask) -> tuple[Array, Indices, Indices]:
    """The new points and cells, and the old cell that each new one lies in."""
    d, count = points.shape[1], len(cells)
    if d == 1:
        (split,) = np.nonzero(marked)
        middles = len(points) + np.arange(len(split))
        halves = np.vstack([cells, np.column_stack([middles, cells[split, 1]])])
        halves[split, 1] = middles
        return np.vstack([points, points[cells[split]].mean(1)]), halves, np.r_[:count, split]
    from netgen.meshing import Mesh  # slow to import

    mesh, scale = Mesh(dim=d), 2.0 ** np.rint(np.log2(np.ptp(points, axis=0).max()))
    mesh.AddPoints(np.pad(points / scale, ((0, 0), (0, 3 - d))))
    vertices = np.ascontiguousarray(cells, np.int32)
    mesh.AddElements(dim=d, index=mesh.AddRegion("domain", dim=d), data=vertices, base=0)
    elements = mesh.Elements2D if d == 2 else mesh.Elements3D
    elements().NumPy()["refine"] = marked
    mesh.Refine(adaptive=True)
    # A cell that is split keeps its number for one half, and is the parent of the other.
    parents = np.array(mesh.parentsurfaceelements if d == 2 else mesh.parentelements).view(np.int32)
    parents = np.r_[:count, parents[count:]]
    while parents.max() >= count:
        parents = parents[parents]
    cells = elements().NumPy()["nodes"][:, : d + 1].astype(np.intp) - 1
    return scale * np.array(mesh.Coordinates())[:, :d], cells, parents
