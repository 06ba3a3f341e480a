"""Where a statement holds."""

from dataclasses import dataclass
from typing import Literal

from pdedsl.arrays import Array
from pdedsl.language.domains import Boundary, Face


@dataclass(frozen=True, eq=False)
class Observations:
    """Points as rows, and the value that was seen at each."""

    points: Array
    values: Array


@dataclass(frozen=True)
class Region:
    """A boundary has `faces`, and data have `observations`. On an interface, a flux may jump."""

    kind: Literal["interior", "initial", "boundary", "data", "interface"]
    faces: tuple[Face, ...] = ()
    observations: Observations | None = None

    def __str__(self) -> str:
        if self.observations:
            return f"at {len(self.observations.values)} points"
        if self.faces:
            return f"on {Boundary(self.faces)}"
        return {"initial": "at the start", "interface": "across interfaces"}.get(
            self.kind, "inside"
        )


INTERIOR = Region("interior")
INITIAL = Region("initial")
INTERFACE = Region("interface")


def boundary(*faces: Face) -> Region:
    return Region("boundary", faces)
