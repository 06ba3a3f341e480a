"""Free boundaries and extinction times, from scans of a solution."""

from collections.abc import Callable, Mapping

import numpy as np
from contourpy import contour_generator

from pdedsl.arrays import Array, Mask
from pdedsl.errors import ProblemError
from pdedsl.ir.system import System
from pdedsl.results import points
from pdedsl.results.selection import Selector

NODES = (0, 4001, 301)  # along each free coordinate, by their number
TIMES = 64
STEP = 1e-5
FARTHEST = 0.25
POWERS = np.linspace(1, 4, 31)


def free_boundary(selector: Selector, fixed: Mapping[str, float]) -> Array | list[Array]:
    system = selector.system
    names = [x.name for x in system.variables.declared]
    free = {
        name: ends for name, ends in zip(names, system.ranges, strict=True) if name not in fixed
    }
    if len(free) not in (1, 2) or any(map(np.ndim, fixed.values())):
        raise ProblemError(
            f"A free boundary is traced in one or two coordinates, but {list(free)} are free.",
            "Fix each other coordinate at one number, as in t=0.5.",
        )
    lo, hi = np.array(list(free.values())).T

    def gaps(unit: Array) -> Array:
        """At rows of points in the unit square."""
        columns = points.broadcast(
            system, dict(zip(free, (lo + unit * (hi - lo)).T, strict=True)) | dict(fixed)
        )
        return np.hstack(
            [
                np.where(system.contains(p), selector.gaps(p), np.nan)
                for _, p in points.chunks(columns)
            ]
        )

    axes, found = [np.linspace(0, 1, NODES[len(free)])] * len(free), []
    for row, table in enumerate(gaps(np.stack(np.meshgrid(*axes), -1).reshape(-1, len(free)))):
        front = row < selector.fronts.sum()
        for line in _zeros(axes[0], table - (not front), len(free)):
            line = line if front else _feet(lambda unit, n=row: gaps(unit)[n], line)  # type: ignore[misc]
            found += [lo + line * (hi - lo)] if len(line) else []
    return found if len(free) == 2 else np.sort(np.concatenate([np.zeros((0, 1)), *found])[:, 0])


def _zeros(axis: Array, table: Array, dimension: int) -> list[Array]:
    if dimension == 2:
        generator = contour_generator(
            axis, axis, table.reshape(len(axis), -1), line_type="Separate"
        )
        return [np.asarray(line) for line in generator.lines(0.0)]
    (at,) = np.nonzero(np.diff(table > 0) & np.isfinite(np.diff(table)))
    return [(axis[at] - axis[1] * table[at] / np.diff(table)[at])[:, None]] if len(at) else []


@np.errstate(all="ignore")
def _feet(gap: Callable[[Array], Array], line: Array) -> Array:
    """From where a gap is 1 to where it vanishes, if it grows as a power of the distance.

    Near a contact set the gap is lost in its own error, so it is read further out.
    """
    steps = STEP * np.where(line > 0.5, -1, 1)
    here = gap(line)
    slopes = (
        np.stack([gap(line + steps * unit) - here for unit in np.eye(line.shape[1])], 1) / steps
    )
    reach = slopes / np.square(slopes).sum(1, keepdims=True)
    further = gap(line + reach)
    # A power p has grown by (1 + 1/p)**p there.
    power = np.interp(np.nan_to_num(further / here, nan=0), (1 + 1 / POWERS) ** POWERS, POWERS)
    # Near 2, the excess is mostly a cubic term, which counts half as much on the way in.
    power = np.interp(power, (1, 1.6, 2.8, 4), (1, 1.8, 2.4, 4))
    moves = (power * here)[:, None] * reach
    feet = line - moves
    # A gap that closes on the edge of the domain is held by a condition, and is not free.
    return feet[(np.abs(moves) < FARTHEST).all(1) & (np.abs(feet - 0.5) < 0.498).all(1)]


def extinction_time(
    system: System, resting: Callable[[Array], Mask], places: Array
) -> float | None:
    """The time from which all these places are at rest, or None."""
    if not system.span:
        raise ProblemError("A steady problem has no extinction time.")

    def at_rest(time: float) -> bool:
        return bool(resting(np.column_stack([places, np.full(len(places), time)])).all())

    times = np.linspace(*system.span, TIMES + 1)
    moving = next((n for n in reversed(range(TIMES + 1)) if not at_rest(times[n])), None)
    if moving is None or moving == TIMES:
        return system.span[0] if moving is None else None
    lo, hi = times[moving : moving + 2]
    for _ in range(14):
        lo, hi = (lo, (lo + hi) / 2) if at_rest((lo + hi) / 2) else ((lo + hi) / 2, hi)
    return float(hi)
