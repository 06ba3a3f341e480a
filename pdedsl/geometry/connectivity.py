"""Whether a domain is in one piece, from how it is built of convex parts."""

import numpy as np
from scipy import sparse

from pdedsl.arrays import Indices
from pdedsl.geometry.shapes import Geometry
from pdedsl.language.domains import Ball, Box, Combined, Domain
from pdedsl.language.mesh import Mesh
from pdedsl.language.polygon import Polygon

TRIALS = 4096  # an overlap that so many points miss is not counted on


def is_connected(geometry: Geometry, domain: Domain | None = None) -> bool:
    """False means that it is not known. Samples alone could not see a thin cut."""
    domain = domain or geometry.domain
    if isinstance(domain, Mesh):
        return _is_in_one_piece(domain.cells.simplices.neighbours)
    if not isinstance(domain, Combined) or _is_convex(domain):
        return _is_convex(domain) or isinstance(domain, Polygon)
    left, right = domain.left, domain.right
    if domain.operator == "|":
        points = geometry.inside(TRIALS, np.random.default_rng(0))
        overlap = (geometry.contains(points, left) & geometry.contains(points, right)).any()
        return bool(overlap) and is_connected(geometry, left) and is_connected(geometry, right)
    holes: list[Domain] = []
    while isinstance(domain, Combined) and domain.operator == "-":
        holes.append(domain.right)
        domain = domain.left
    if geometry.dimension == 1 or not all(map(_is_convex, [domain, *holes])):
        return False
    boxes = np.array([geometry.shapes[hole.parts[0]].extent for hole in holes])
    meet = (boxes[:, None, 0] <= boxes[:, 1]).all(2)
    apart = (meet & meet.T).sum() == len(holes)
    return bool(apart) and all(_is_within(geometry, box, domain) for box in boxes)


def _is_in_one_piece(neighbours: Indices) -> bool:
    cells, facets = np.nonzero(neighbours >= 0)
    links = (np.ones(len(cells)), (cells, neighbours[cells, facets]))
    return (
        sparse.csgraph.connected_components(sparse.csr_array(links, (len(neighbours),) * 2))[0] == 1
    )


def _is_convex(domain: Domain) -> bool:
    if not isinstance(domain, Combined):
        return isinstance(domain, Box | Ball)
    return domain.operator == "&" and _is_convex(domain.left) and _is_convex(domain.right)


def _is_within(geometry: Geometry, box: np.ndarray, convex: Domain) -> bool:
    """The corner that is farthest from the middle of each part decides."""
    for part in convex.parts:
        offsets = np.abs(box - np.mean(geometry.shapes[part].extent, 0))
        corner = np.where(offsets[0] > offsets[1], box[0], box[1])
        if not geometry.contains(corner[None], part, slack=-1e-9)[0]:
            return False
    return True
