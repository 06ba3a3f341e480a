"""The run-time parameters of a regularized residual."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Regularization[T]:
    """For each of a block's `uses`, its k, and for a ramp its centring.

    A centring of 0 gives the envelope, and 1 a ramp whose middle is on the jump.
    """

    k: Sequence[T] = ()
    centring: Sequence[T] = ()

    @staticmethod
    def uncentred(k: Sequence[float]) -> "Regularization[float]":
        return Regularization(k, [0.0] * len(k))

    @property
    def inputs(self) -> list[T]:
        """As the last inputs of the block's program."""
        return [*self.k, *self.centring]

    def map[U](self, convert: Callable[[T], U]) -> "Regularization[U]":
        return Regularization([*map(convert, self.k)], [*map(convert, self.centring)])
