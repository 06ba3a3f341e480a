"""Members that stand for a whole family: spread over its range, and denser where it changes."""

from collections.abc import Iterator, Sequence

import numpy as np

from pdedsl.analysis.fields import Field, outputs, quadrature
from pdedsl.analysis.mixture import lattice
from pdedsl.analysis.sampling import Batch
from pdedsl.arrays import Array
from pdedsl.compiler.compile import CompiledProblem

SPREAD = 5  # members, before any is placed by the others' solutions
MOST = 14  # the rest bisect, and so close in on a switch


class Members:
    """Iterate over their parameters, and `record` the solution of each before the next."""

    def __init__(self, family: Sequence[tuple[float, float]]) -> None:
        self.ranges = np.reshape(family, (-1, 2))
        self.places: list[Array] = []  # in the unit cube
        self.solutions: list[Array] = []
        self._points: Batch | None = None

    def __iter__(self) -> Iterator[list[float]]:
        count = len(self.ranges)
        ends = [np.full(count, place) for place in (0.5, 0.0, 1.0)]
        first = [*ends, *self._scattered(SPREAD + count - 3)]
        for n in range(MOST + count if count else 1):
            self.places.append(first[n] if n < len(first) else self._between())
            yield (self.ranges[:, 0] + self.places[-1] * np.ptp(self.ranges, axis=1)).tolist()

    def record(self, compiled: CompiledProblem, field: Field) -> None:
        self._points = self._points or quadrature(compiled, 512)
        self.solutions.append(outputs(compiled, field, self._points))

    @property
    def shares(self) -> Array:
        """Of the range: the part that is nearest to each recorded member."""
        places = np.array(self.places[: len(self.solutions)])
        nearest = np.square(self._scattered(8192)[:, None] - places).sum(2).argmin(1)
        return np.bincount(nearest, minlength=len(places)) / len(nearest)

    def _scattered(self, count: int) -> Array:
        corner = np.ones(len(self.ranges))
        return lattice(count, 0 * corner, corner, np.random.default_rng(0))

    def _between(self) -> Array:
        """The middle of the two neighbours with the largest ‖u - v‖² times their distance."""
        places, values = np.array(self.places), np.array(self.solutions)
        squares = np.square(places[:, None] - places).sum(2)
        # Neighbours have no third member in the ball that they span.
        neighbours = (squares[:, :, None] <= squares[:, None] + squares[None] + 1e-15).all(2)
        values = values / (np.abs(values).max((0, 2), keepdims=True) + 1e-300)
        changes = np.square(values[:, None] - values).mean((2, 3)) + 1e-300
        pair = np.unravel_index(np.argmax(neighbours * changes * squares**0.5), squares.shape)
        return places[list(pair)].mean(0)
