"""Weights of polynomial interpolation and differentiation."""

from math import factorial
from typing import Any


def lagrange(offsets: list[Any], order: int) -> list[Any]:
    """The weights w_j with p⁽ᵒʳᵈᵉʳ⁾(0) = Σ w_j p(x_j), for all p of a degree below len(x).

    The offsets x_j may be arrays.
    """
    weights = []
    for j, own in enumerate(offsets):
        series = [factorial(order) + 0 * own] + [0] * order
        for other in offsets[:j] + offsets[j + 1 :]:
            series = [
                (a - other * b) / (own - other) for a, b in zip([0, *series], series, strict=False)
            ]
        weights.append(series[order])
    return weights
