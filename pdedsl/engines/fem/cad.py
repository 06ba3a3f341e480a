"""Mesh a box around the domain with netgen, after cutting it along all that the mesh must fit."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from contourpy import contour_generator
from netgen import meshing, occ

from pdedsl.arrays import Array, Indices
from pdedsl.engines.fem.outline import Outline
from pdedsl.engines.fem.quadrics import Ellipsoid, Plane
from pdedsl.engines.fem.tuning import TUNING
from pdedsl.geometry.parts import LevelShape
from pdedsl.geometry.triangulation import Triangulation
from pdedsl.language.simplices import EDGES
from pdedsl.numerics.refinement import NoSolutionError
from pdedsl.runtime.streams import silence

SIZE = 100.0  # of the domain, for OpenCASCADE, whose tolerance is 1e-7
MARGIN = 0.0937  # of the hull: no face of the domain is likely to touch the box
SCAN = 257  # points along each axis, to trace a curve
MIDDLES = {2: [5, 3, 4], 3: [4, 7, 5, 6, 8, 9]}  # netgen's nodes on our edges


def generate(
    outline: Outline, width: float, fineness: float, periodic: tuple[int, ...]
) -> tuple[Triangulation, Indices]:
    """Curved cells, and the piece of the box that each lies in."""
    cutter, d = _Cutter(outline), len(outline.symbols)
    try:
        pieces = cutter.pieces()
        for axis in periodic:
            cutter.identify(pieces, axis)
        with silence():
            mesh = occ.OCCGeometry(pieces, dim=d).GenerateMesh(
                maxh=width * cutter.scale / fineness**0.5,
                curvaturesafety=TUNING.cells_for_a_radius[d] * fineness,
                segmentsperedge=0.5,
                grading=0.7,
                closeedgefac=None,
            )
        mesh.SecondOrder()
    except (occ.OCCException, meshing.NgException, RuntimeError) as error:
        raise NoSolutionError(f"netgen could not mesh the domain: {error}") from None
    elements = (mesh.Elements2D if d == 2 else mesh.Elements3D)().NumPy()
    points = cutter.origin + np.array(mesh.Coordinates())[:, :d] / cutter.scale
    nodes = elements["nodes"].astype(np.intp) - 1
    cells = nodes[:, : d + 1]
    bulges = points[nodes[:, MIDDLES[d]]] - points[cells[:, EDGES[d]]].mean(2)
    bulges[np.abs(bulges).max(2) < 1e-11 * outline.size] = 0
    return Triangulation(points, cells, bulges), elements["index"].astype(np.intp)


class _Cutter:
    """Its tools are edges in two dimensions, and faces in three."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        geometry = outline.geometry
        self.dimension = geometry.dimension
        self.origin = (geometry.lo + geometry.hi) / 2
        self.scale = SIZE / outline.size
        margin = MARGIN * (geometry.hi - geometry.lo)
        self.lo, self.hi = geometry.lo - margin, geometry.hi + margin

    def _point(self, x: Array) -> Any:
        return occ.Pnt(*np.pad(self.scale * (x - self.origin), (0, 3 - self.dimension)))

    def pieces(self) -> Any:
        """Less those with a corner on the box, which lie outside the domain."""
        lo, hi = self.scale * (self.lo - self.origin), self.scale * (self.hi - self.origin)
        if self.dimension == 3:
            box = occ.Box(self._point(self.lo), self._point(self.hi))
            pieces = occ.Glue([box, *self._tools()]).solids
        else:
            box = occ.WorkPlane().MoveTo(*lo).Rectangle(*(hi - lo)).Face()
            pieces = occ.Glue([box, *self._tools()]).faces

        def is_inner(piece: Any) -> bool:
            corners = [[v.p[n] for n in range(self.dimension)] for v in piece.vertices]
            return bool((np.abs(corners) < (1 - 1e-6) * hi).all())

        return occ.Glue(list(filter(is_inner, pieces)))

    def _tools(self) -> Iterator[Any]:
        outline = self.outline
        for axis, places in enumerate(outline.planes):
            for place in places[outline.is_side(axis, places)]:
                yield self._plane(Plane(np.eye(self.dimension)[axis], place))
        for vertices in outline.polygons:
            points = list(map(self._point, vertices))
            yield from (occ.Segment(a, b) for a, b in pairwise([*points, points[0]]))
        for _, shape in outline.slanted:
            if isinstance(shape, Plane):
                yield self._plane(shape)
            elif isinstance(shape, Ellipsoid):
                yield from self._ellipsoid(shape)
            else:
                yield from self._curves(shape)

    def _plane(self, plane: Plane) -> Any:
        foot = self.origin + (plane.offset - plane.normal @ self.origin) * plane.normal
        if self.dimension == 3:
            along = np.cross(plane.normal, np.eye(3)[np.abs(plane.normal).argmin()])
            frame = occ.Axes(self._point(foot), n=occ.Dir(*plane.normal), h=occ.Dir(*along))
            return occ.WorkPlane(frame).RectangleC(5 * SIZE, 5 * SIZE).Face()
        reach = 2 * self.outline.size * plane.normal[::-1] * [1, -1]
        return occ.Segment(self._point(foot - reach), self._point(foot + reach))

    def _ellipsoid(self, shape: Ellipsoid) -> list[Any]:
        radii, axes = (
            self.scale * shape.radii,
            np.pad(shape.axes, ((0, 0), (0, 3 - self.dimension))),
        )
        is_round = np.ptp(radii[np.isfinite(radii)]) < 1e-12 * radii[-1]
        if self.dimension == 3 and np.isfinite(radii[0]):
            if is_round:
                return list(occ.Sphere(self._point(shape.centre), radii[0]).faces)
            frame = occ.Axes(self._point(shape.centre), n=occ.Dir(*axes[0]), h=occ.Dir(*axes[1]))
            return list(occ.Ellipsoid(frame, *radii).faces)
        foot, normal = shape.centre, np.eye(3)[2]
        if self.dimension == 3:
            normal = axes[0]
            foot = foot + ((self.origin - foot) @ normal - 2 * self.outline.size) * normal
        plane = occ.WorkPlane(occ.Axes(self._point(foot), n=occ.Dir(*normal), h=occ.Dir(*axes[-2])))
        rim = (plane.Circle(radii[-1]) if is_round else plane.Ellipse(*radii[-2:])).Wire()
        if self.dimension == 2:
            return list(rim.edges)
        return list(occ.Prism(rim, occ.Vec(*4 * SIZE * normal)).faces)

    def _curves(self, shape: LevelShape) -> Iterator[Any]:
        """Splines through points on the curve. Nodes move onto the curve itself later."""
        lo, hi = shape.extent
        axes = np.linspace(lo - 0.07 * (hi - lo), hi + 0.071 * (hi - lo), SCAN).T
        values = shape.surface(np.stack(np.meshgrid(*axes), -1))
        traced = contour_generator(axes[0], axes[1], values, line_type="Separate")
        for line in map(np.asarray, traced.lines(0)):
            lengths = np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()]
            marks = np.linspace(0, lengths[-1], 4 * max(len(line) // 12, 4) + 1)
            even = np.column_stack([np.interp(marks, lengths, x) for x in np.transpose(line)])
            moved, _, arrived = shape.surface.project(even, 1e-12 * shape.size)
            if arrived.all():  # else the function jumps there, and has no zero
                for part in np.linspace(0, len(marks) - 1, 5).astype(int)[:-1]:
                    own = moved[part : part + len(marks) // 4 + 1]
                    yield occ.SplineInterpolation(list(map(self._point, own)))

    def identify(self, pieces: Any, axis: int) -> None:
        """Give the two ends of a periodic axis the same mesh."""
        geometry = self.outline.geometry
        shift = (
            np.pad(self.scale * (geometry.hi - geometry.lo), (0, 3 - self.dimension))
            * np.eye(3)[axis]
        )
        sides = list(pieces.edges if self.dimension == 2 else pieces.faces)
        centres = np.array([[side.center[n] for n in range(3)] for side in sides])
        for lower in np.flatnonzero(np.abs(centres[:, axis] + shift[axis] / 2) < 1e-7):
            gaps = np.abs(centres - centres[lower] - shift).max(1)
            if gaps.min() < 1e-6:
                kind, move = meshing.IdentificationType.PERIODIC, occ.Translation(occ.Vec(*shift))
                sides[lower].Identify(sides[gaps.argmin()], f"axis {axis}", kind, move)
