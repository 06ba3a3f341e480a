"""Domains, parts of their boundaries, and the conditions that hold there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sympy as sp

from pdedsl import limits
from pdedsl.errors import ProblemError
from pdedsl.language.expressions import as_expr, as_symbol, difference, sign_of
from pdedsl.language.printing import Printable, show
from pdedsl.language.terms import as_inclusion

Range = tuple[sp.Symbol, sp.Expr, sp.Expr]


def as_range(item: Any, what: str) -> Range:
    if not isinstance(item, tuple | list | sp.Tuple) or len(item) != 3:
        raise ProblemError(f"{what} is {item!r}.", "Write (symbol, lo, hi).")
    x = as_symbol(item[0], f"The coordinate in {item!r}")
    lo, hi = (as_expr(end, f"An end of the range of {x}") for end in item[1:])
    if lo.is_infinite or hi.is_infinite:
        raise ProblemError(
            f"The range of {x} is infinite.",
            "Give finite ends. For all of space, use Space with the window that you want to see.",
        )
    if sign_of(hi - lo) in (-1, 0):
        raise ProblemError(f"The range ({x}, {show(lo)}, {show(hi)}) is empty.", "Give lo < hi.")
    return x, lo, hi


def show_range(item: Range, latex: bool) -> str:
    x, lo, hi = (show(part, latex) for part in item)
    return f"{lo} < {x} < {hi}"


class Domain(Printable):
    """A region of space. Domains combine with `-`, `|` and `&`."""

    coordinates: tuple[sp.Symbol, ...]

    @property
    def parts(self) -> tuple[Box | Ball, ...]:
        """The boxes and balls that the domain is made of."""
        raise NotImplementedError

    @property
    def boundary(self) -> Boundary:
        return Boundary(tuple(face for part in self.parts for face in part.faces))

    def __sub__(self, other: Domain) -> Domain:
        return Combined("-", self, other)

    def __or__(self, other: Domain) -> Domain:
        return Combined("|", self, other)

    def __and__(self, other: Domain) -> Domain:
        return Combined("&", self, other)


def _coordinates(symbols: Sequence[Any]) -> tuple[sp.Symbol, ...]:
    limits.require_at_most(len(symbols), limits.DIMENSIONS, "dimensions")
    coordinates = tuple(as_symbol(x, "A coordinate") for x in symbols)
    if not coordinates or len(set(coordinates)) < len(coordinates):
        raise ProblemError(
            f"A domain has the coordinates {coordinates}.", "Give one or more, each of them once."
        )
    return coordinates


@dataclass(frozen=True, init=False, repr=False)
class Box(Domain):
    """`Box((x, lo, hi), ...)`"""

    ranges: tuple[Range, ...]

    def __init__(self, *ranges: tuple[Any, Any, Any]) -> None:
        checked = tuple(as_range(item, f"A side of {type(self).__name__}") for item in ranges)
        object.__setattr__(self, "ranges", checked)
        object.__setattr__(self, "coordinates", _coordinates([x for x, _, _ in checked]))

    @property
    def parts(self) -> tuple[Box | Ball, ...]:
        return (self,)

    @property
    def faces(self) -> tuple[Face, ...]:
        return tuple(Face(self, x, side) for x in self.coordinates for side in (-1, 1))

    def face(self, coordinate: sp.Symbol, value: Any) -> Boundary:
        """The side on which `coordinate` equals `value`."""
        value = as_expr(value, "The position of a face")
        for face in self.faces:
            if face.coordinate == coordinate and difference(face.position, value) == 0:
                return Boundary((face,))
        raise ProblemError(
            f"{self} has no face {coordinate} = {show(value)}.", f"Choose from {self.boundary}."
        )

    def render(self, latex: bool) -> str:
        sides = (r",\; " if latex else ", ").join(show_range(item, latex) for item in self.ranges)
        return rf"\{{{sides}\}}" if latex else f"{{{sides}}}"


class Space(Box):
    """All of space. The answer is wanted in the window `Space((x, lo, hi), ...)`."""

    @property
    def boundary(self) -> Boundary:
        raise ProblemError("Space has no boundary.", "Drop the condition, or use a Box.")

    def face(self, coordinate: sp.Symbol, value: Any) -> Boundary:
        return self.boundary

    def render(self, latex: bool) -> str:
        d, window = len(self.ranges), super().render(latex)
        return rf"\mathbb{{R}}^{{{d}}} \supset {window}" if latex else f"R^{d}, seen in {window}"


@dataclass(frozen=True, init=False, repr=False)
class Ball(Domain):
    """`Ball((x, y, ...), radius=1, center=(0, 0, ...))`"""

    coordinates: tuple[sp.Symbol, ...]
    radius: sp.Expr
    center: tuple[sp.Expr, ...]

    def __init__(self, coordinates: Any, radius: Any = 1, center: Any = None) -> None:
        symbols = _coordinates(sp.flatten([coordinates]))
        center = [0] * len(symbols) if center is None else sp.flatten([center])
        radius = as_expr(radius, "The radius")
        if len(center) != len(symbols) or sign_of(radius) in (-1, 0) or radius.is_infinite:
            raise ProblemError(
                f"A Ball in {symbols} has radius {show(radius)} and center {tuple(center)}.",
                "Give a positive radius, and a center with one entry for each coordinate.",
            )
        object.__setattr__(self, "coordinates", symbols)
        object.__setattr__(self, "radius", radius)
        object.__setattr__(self, "center", tuple(as_expr(c, "The center") for c in center))

    @property
    def parts(self) -> tuple[Box | Ball, ...]:
        return (self,)

    @property
    def faces(self) -> tuple[Face, ...]:
        return (Face(self, None, 1),)

    def distance(self, latex: bool) -> str:
        offsets = (show(x - c, latex) for x, c in zip(self.coordinates, self.center, strict=True))
        return f"|({', '.join(offsets)})|"

    def render(self, latex: bool) -> str:
        inside = f"{self.distance(latex)} < {show(self.radius, latex)}"
        return rf"\{{{inside}\}}" if latex else f"{{{inside}}}"


class Combined(Domain):
    """A difference, union or intersection."""

    def __init__(self, operator: Literal["-", "|", "&"], left: Domain, right: Domain) -> None:
        for side in (left, right):
            if not isinstance(side, Domain) or isinstance(side, Space):
                raise ProblemError(f"{side} cannot be combined.", "Combine Box and Ball only.")
        if set(left.coordinates) != set(right.coordinates):
            raise ProblemError(
                f"{left} and {right} have different coordinates.", "Use the same ones in each part."
            )
        self.operator, self.left, self.right = operator, left, right
        self.coordinates = left.coordinates
        limits.require_at_most(len(left.parts + right.parts), limits.DOMAIN_PARTS, "domain parts")
        self._parts = tuple(dict.fromkeys(left.parts + right.parts))

    @property
    def parts(self) -> tuple[Box | Ball, ...]:
        return self._parts

    def render(self, latex: bool) -> str:
        signs = {"-": r"\setminus", "|": r"\cup", "&": r"\cap"}
        operator = signs[self.operator] if latex else self.operator
        return f"({self.left.render(latex)} {operator} {self.right.render(latex)})"


@dataclass(frozen=True, repr=False)
class Face(Printable):
    """A side of a box, or with no coordinate the sphere of a ball."""

    part: Box | Ball
    coordinate: sp.Symbol | None
    side: int

    @property
    def position(self) -> sp.Expr:
        if isinstance(self.part, Ball):
            return self.part.radius
        _, lo, hi = self.part.ranges[self.part.coordinates.index(self.coordinate)]
        return hi if self.side > 0 else lo

    def render(self, latex: bool) -> str:
        part = self.part
        level = part.distance(latex) if isinstance(part, Ball) else show(self.coordinate, latex)
        return f"{level} = {show(self.position, latex)}"


@dataclass(frozen=True, repr=False)
class Boundary(Printable):
    """Some faces. They join with `|`, and `-` leaves some out."""

    faces: tuple[Face, ...]

    def __or__(self, other: Boundary) -> Boundary:
        return Boundary(tuple(dict.fromkeys(self.faces + other.faces)))

    def __sub__(self, other: Boundary) -> Boundary:
        return Boundary(tuple(face for face in self.faces if face not in other.faces))

    def render(self, latex: bool) -> str:
        return (r",\; " if latex else ", ").join(face.render(latex) for face in self.faces)


class On(Printable):
    """A boundary condition: `On(where, Eq(...))` or `On(where, Inclusion(...))`."""

    def __init__(self, where: Boundary, condition: Any) -> None:
        if not isinstance(where, Boundary) or not where.faces:
            raise ProblemError(
                f"A condition is placed on {where!r}, which is no part of a boundary.",
                "Use domain.boundary, part.boundary or box.face(x, value).",
            )
        self.where = where
        self.condition = as_inclusion(condition, f"The condition on {where}")

    def render(self, latex: bool, names: Any = None) -> str:
        on = r"\quad \text{on } " if latex else "  on "
        return f"{self.condition.render(latex, names)}{on}{self.where.render(latex)}"


class Periodic(Printable):
    """Every unknown is periodic in this coordinate of a Box, with all its derivatives."""

    def __init__(self, coordinate: sp.Symbol) -> None:
        self.coordinate = as_symbol(coordinate, "The argument of Periodic")

    def render(self, latex: bool, names: Any = None) -> str:
        return (r"\text{periodic in } " if latex else "periodic in ") + show(self.coordinate, latex)
