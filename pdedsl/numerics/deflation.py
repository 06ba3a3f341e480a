"""Deflation: more solutions of r(x) = 0, from Newton's method on m(x)·r(x).

The factor m(x) = Π (1 + 1/‖x - x_j‖²) has a pole at each known solution x_j, and repels from it.
"""

from collections.abc import Callable, Iterator
from functools import partial

from pdedsl.arrays import Array
from pdedsl.numerics.linear import rms
from pdedsl.numerics.newton import Linearize, Newton
from pdedsl.numerics.tuning import TUNING


def deflated_step(known: list[Array], state: Array, step: Array) -> Array:
    """δ / (1 - ∇log m · δ), where δ is the Newton step of r itself."""
    slope = 0.0
    for solution in known:
        square = rms(state - solution) ** 2 + 1e-300
        slope -= 2 * ((state - solution) * step).mean() / (square * (1 + square))
    return step / (1 - slope or 1)


def search(
    newton: Newton,
    linearize: Linearize,
    known: list[Array],
    draw_start: Callable[[list[Array]], Array],
    precision: float,
) -> Iterator[Array]:
    """New solutions, from starts that may build on those found so far."""
    known, fruitless = list(known), 0
    while (fruitless := fruitless + 1) <= TUNING.fruitless_starts:
        # Deflation can also throw a good start off its way, so every other start goes without.
        deflation = partial(deflated_step, known) if fruitless % 2 else None
        found = newton.solve(
            linearize, draw_start(known), precision, TUNING.search_iterations, deflation=deflation
        )
        if found is not None and all(rms(found - x) > TUNING.apart * max(rms(x), 1) for x in known):
            known.append(found)
            fruitless = 0
            yield found
