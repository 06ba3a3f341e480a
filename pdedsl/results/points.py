"""The points at which a user asks for values."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from pdedsl.arrays import Array
from pdedsl.errors import ProblemError
from pdedsl.ir.system import System

CHUNK = 8192


def broadcast(system: System, given: Mapping[str, ArrayLike]) -> tuple[Array, ...]:
    names = [x.name for x in system.variables.declared]
    if set(given) != set(names):
        raise ProblemError(
            f"Values were given for {sorted(given)}, but the coordinates are {names}.",
            f"Give each by name: {', '.join(f'{name}=...' for name in names)}.",
        )
    arrays = {name: np.asarray(given[name]) for name in names}
    for name, array in arrays.items():
        if array.dtype.kind in "cSU":
            raise ProblemError(f"{name} holds {array.dtype} values.", "Give real numbers.")
    try:
        return np.broadcast_arrays(*arrays.values())
    except ValueError:
        shapes = {name: array.shape for name, array in arrays.items()}
        raise ProblemError(
            f"The shapes {shapes} do not broadcast.",
            "Give one shape for single points, or use np.meshgrid for a grid.",
        ) from None


def chunks(columns: tuple[Array, ...]) -> Iterator[tuple[slice, Array]]:
    """Rows of points, a few at a time, so that a broadcast grid is never held whole."""
    for start in range(0, columns[0].size, CHUNK):
        part = slice(start, start + CHUNK)
        yield part, np.stack([column.flat[part].astype(float) for column in columns], 1)
