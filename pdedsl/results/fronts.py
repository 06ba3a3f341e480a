"""Free boundaries and extinction times, from scans of a solution."""

from collections.abc import Callable, Mapping

import numpy as np
from contourpy import contour_generator

from pdedsl.errors import ProblemError
from pdedsl.language.form import Form
from pdedsl.language.geometry import Array, Mask
from pdedsl.results import points

NODES = (0, 4001, 301)  # along each free coordinate, by their number
TIMES = 64


def free_boundary(
    form: Form, levels: Callable[[Array], Array], fixed: Mapping[str, float]
) -> Array | list[Array]:
    names = [x.name for x in form.variables.declared]
    free = {name: ends for name, ends in zip(names, form.ranges, strict=True) if name not in fixed}
    if len(free) not in (1, 2) or any(map(np.ndim, fixed.values())):
        raise ProblemError(
            f"A free boundary is traced in one or two coordinates, but {list(free)} are free.",
            "Fix each other coordinate at one number, as in t=0.5.",
        )
    axes = [np.linspace(*ends, NODES[len(free)]) for ends in free.values()]
    columns = points.broadcast(form, dict(zip(free, np.meshgrid(*axes), strict=True)) | dict(fixed))
    parts = [
        np.where(form.contains(rows), levels(rows), np.nan) for _, rows in points.chunks(columns)
    ]
    tables = np.hstack(parts).reshape(-1, *columns[0].shape)
    if len(free) == 2:
        lines = [
            contour_generator(axes[0], axes[1], z, line_type="Separate").lines(0.0)
            for z in tables
            if (z > 0).any()
        ]
        return [np.asarray(line) for group in lines for line in group]
    row, at = np.nonzero(
        ((tables[:, 1:] > 0) != (tables[:, :-1] > 0)) & np.isfinite(np.diff(tables))
    )
    left, right = tables[row, at], tables[row, at + 1]
    return np.sort(axes[0][at] + np.diff(axes[0])[at] * left / (left - right))


def extinction_time(form: Form, resting: Callable[[Array], Mask], places: Array) -> float | None:
    """The time from which all these places are at rest, or None."""
    if not form.span:
        raise ProblemError("A steady problem has no extinction time.")

    def at_rest(time: float) -> bool:
        return bool(resting(np.column_stack([places, np.full(len(places), time)])).all())

    times = np.linspace(*form.span, TIMES + 1)
    moving = next((n for n in reversed(range(TIMES + 1)) if not at_rest(times[n])), None)
    if moving is None or moving == TIMES:
        return form.span[0] if moving is None else None
    lo, hi = times[moving : moving + 2]
    for _ in range(14):
        lo, hi = (lo, (lo + hi) / 2) if at_rest((lo + hi) / 2) else ((lo + hi) / 2, hi)
    return float(hi)
