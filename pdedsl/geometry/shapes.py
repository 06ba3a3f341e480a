"""A domain in numbers: membership, uniform points, and boundary points with their normals."""

from collections.abc import Collection, Mapping
from math import gamma, pi

import numpy as np
import sympy as sp

from pdedsl.arrays import Array, Mask
from pdedsl.errors import ProblemError
from pdedsl.language.domains import Ball, Box, Combined, Domain, Face
from pdedsl.language.printing import show

TRIALS = 20_000  # a region that so many draws miss counts as empty
NUDGE = 1e-7  # of the extent: the step that tells the two sides of a face apart


def number(expr: sp.Expr, parameters: Mapping[sp.Symbol, sp.Expr]) -> float:
    value = expr.xreplace(parameters)
    if not value.is_number:
        raise ProblemError(
            f"{show(expr)} sets the size of the domain or the time span, but is not a number.",
            "Give its symbols fixed values in parameters={...}. For a Span or a Fit, rescale the "
            "coordinate, so that the parameter moves into the equations.",
        )
    return float(value)


class Geometry:
    """Columns of points follow `domain.coordinates`."""

    def __init__(self, domain: Domain, parameters: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.domain, self.dimension = domain, len(domain.coordinates)
        self.bounds = {part: self._bounds(part, parameters) for part in domain.parts}
        self._cover = self._covering_parts(domain)
        self.lo, self.hi = self._hull(domain)
        rng = np.random.default_rng(0)
        self._yield = len(self._try_inside(TRIALS, rng)) / TRIALS
        if not self._yield:
            raise ProblemError(
                f"The domain {domain} is empty, or too thin to sample.",
                "Check the sizes and centers of its parts.",
            )
        covered = sum(map(self._volume, self._cover))
        self.filling = self._yield * covered / float(np.prod(self.hi - self.lo))  # of its hull
        faces = [face for part in domain.parts for face in part.faces]
        trials = TRIALS // 10 if isinstance(domain, Combined) else 1
        shares = {face: len(self._try_face(face, trials, rng)[0]) / trials for face in faces}
        self.exposed = {face: share for face, share in shares.items() if share}

    @property
    def balls(self) -> list[tuple[Array, float]]:
        """The center and the radius of each ball."""
        bounds = [box for part, box in self.bounds.items() if isinstance(part, Ball)]
        return [((lo + hi) / 2, float(hi[0] - lo[0]) / 2) for lo, hi in bounds]

    def contains(self, points: Array, domain: Domain | None = None, slack: float = 0.0) -> Mask:
        """`slack` admits points that lie outside by this share of a part's size."""
        domain = domain or self.domain
        if isinstance(domain, Combined):
            left = self.contains(points, domain.left, slack)
            right = self.contains(points, domain.right, -slack if domain.operator == "-" else slack)
            return {"-": left & ~right, "|": left | right, "&": left & right}[domain.operator]
        return self._level(domain, points) <= 1 + slack

    def touches(self, face: Face, points: Array) -> Mask:
        """Which points lie on a face. Faces of different parts can coincide."""
        on_part = np.abs(self._level(face.part, points) - 1) < 1e-9
        if face.coordinate is None:
            return on_part
        axis = self.axis(face)
        return on_part & (self._unit(face.part, points)[:, axis] * face.side > 1 - 1e-9)

    def normals(self, faces: Collection[Face], points: Array) -> Array:
        """The domain's outward normals at points on these faces, and NaN at other points."""
        normals = np.full(points.shape, np.nan)
        for face in faces:
            here = self.touches(face, points)
            unit = self._unit(face.part, points[here])
            outward = (
                unit
                if face.coordinate is None
                else np.eye(self.dimension)[[self.axis(face)]] * face.side
            )
            behind = self.contains(
                points[here] - NUDGE * np.abs(self.hi - self.lo) * outward, slack=1e-9
            )
            normals[here] = outward * np.where(behind, 1, -1)[:, None]
        return normals

    def walls(self, periodic: Collection[int]) -> list[Face]:
        """The exposed faces, less those that a periodic axis joins."""
        outer = self.domain.parts[0]
        joined = [f for f in outer.faces if f.coordinate and self.axis(f) in periodic]
        return [face for face in self.exposed if face not in joined]

    def axis(self, face: Face) -> int:
        return self.domain.coordinates.index(face.coordinate)

    def inside(self, count: int, rng: np.random.Generator) -> Array:
        batches: list[Array] = []
        while (missing := count - sum(map(len, batches))) > 0:
            batches.append(self._try_inside(self._draws(missing, self._yield), rng))
        return np.concatenate(batches)[:count]

    def on(self, face: Face, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points on the exposed part of a face, and the domain's outward normals there."""
        batches: list[tuple[Array, Array]] = []
        while (missing := count - sum(len(points) for points, _ in batches)) > 0:
            batches.append(self._try_face(face, self._draws(missing, self.exposed[face]), rng))
        points, normals = (np.concatenate(column)[:count] for column in zip(*batches, strict=True))
        return points, normals

    @staticmethod
    def _draws(missing: int, share: float) -> int:
        return missing if share == 1 else min(int(1.2 * missing / share) + 8, 500_000)

    def _bounds(self, part: Box | Ball, values: Mapping[sp.Symbol, sp.Expr]) -> tuple[Array, Array]:
        if isinstance(part, Ball):
            ends = [(c - part.radius, c + part.radius) for c in part.center]
        else:
            ends = [(lo, hi) for _, lo, hi in part.ranges]
        order = [part.coordinates.index(x) for x in self.domain.coordinates]
        lo, hi = np.array([[number(end, values) for end in ends[i]] for i in order]).T
        if not (lo < hi).all():
            raise ProblemError(
                f"{part} is empty with these parameters.", "Make its sizes positive."
            )
        return lo, hi

    def _hull(self, domain: Domain) -> tuple[Array, Array]:
        if not isinstance(domain, Combined):
            return self.bounds[domain.parts[0]]
        (a, b), (c, d) = self._hull(domain.left), self._hull(domain.right)
        if domain.operator == "|":
            return np.minimum(a, c), np.maximum(b, d)
        return (a, b) if domain.operator == "-" else (np.maximum(a, c), np.minimum(b, d))

    def _covering_parts(self, domain: Domain) -> list[Box | Ball]:
        """Parts to draw from. In ten dimensions a ball fills only 0.25% of its bounding box."""
        if not isinstance(domain, Combined):
            return list(domain.parts)
        left, right = self._covering_parts(domain.left), self._covering_parts(domain.right)
        if domain.operator == "&":
            return min(left, right, key=lambda parts: sum(map(self._volume, parts)))
        return left if domain.operator == "-" else list(dict.fromkeys(left + right))

    def _volume(self, part: Box | Ball) -> float:
        lo, hi = self.bounds[part]
        d = self.dimension
        unit = pi ** (d / 2) / gamma(d / 2 + 1) if isinstance(part, Ball) else 2.0**d
        return unit * float(np.prod((hi - lo) / 2))

    def _unit(self, part: Box | Ball, points: Array) -> Array:
        lo, hi = self.bounds[part]
        return (points - (lo + hi) / 2) / ((hi - lo) / 2)

    def _placed(self, part: Box | Ball, unit: Array) -> Array:
        lo, hi = self.bounds[part]
        return (lo * (1 - unit) + hi * (1 + unit)) / 2

    def _level(self, domain: Domain, points: Array) -> Array:
        (part,) = domain.parts
        order = 2 if isinstance(part, Ball) else np.inf
        return np.linalg.norm(self._unit(part, points), order, axis=1)

    def _directions(self, count: int, rng: np.random.Generator) -> Array:
        normal = rng.standard_normal((count, self.dimension))
        return normal / np.linalg.norm(normal, axis=1, keepdims=True)

    def _try_inside(self, count: int, rng: np.random.Generator) -> Array:
        volumes = np.array([self._volume(part) for part in self._cover])
        batches = []
        for index, n in enumerate(rng.multinomial(count, volumes / volumes.sum())):
            part = self._cover[index]
            if isinstance(part, Ball):
                unit = self._directions(n, rng) * rng.random((n, 1)) ** (1 / self.dimension)
            else:
                unit = rng.uniform(-1, 1, (n, self.dimension))
            points = self._placed(part, unit)
            for earlier in self._cover[:index]:  # an overlap must not be drawn twice as densely
                points = points[~self.contains(points, earlier)]
            batches.append(points)
        if not isinstance(self.domain, Combined):
            return batches[0]
        points = rng.permutation(np.concatenate(batches))
        return points[self.contains(points)]

    def _try_face(self, face: Face, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        if face.coordinate is None:
            unit = normals = self._directions(count, rng)
        else:
            unit = rng.uniform(-1, 1, (count, self.dimension))
            normals = np.zeros_like(unit)
            unit[:, self.axis(face)] = normals[:, self.axis(face)] = face.side
        points = self._placed(face.part, unit)
        if not isinstance(self.domain, Combined):
            return points, normals
        step = NUDGE * np.abs(self.hi - self.lo) * normals
        outward = self.contains(points - step).astype(float) - self.contains(points + step)
        return points[outward != 0], (normals * outward[:, None])[outward != 0]
