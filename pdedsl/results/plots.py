"""Pictures of solutions and of graphs. They are plain Figures: pyplot's state is left alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure, SubFigure

from pdedsl.errors import ProblemError
from pdedsl.language.geometry import Array

if TYPE_CHECKING:
    from pdedsl.results.solution import Solution

PANELS = (2, 3)
PIXELS = 200

Values = Callable[..., Array]


def label(name: str) -> str:
    """A user's name as plain text: a pair of dollars would start mathtext."""
    return name.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix[1:].lower() not in (kinds := figure.canvas.get_supported_filetypes()):
        raise ProblemError(f"{path} has no image ending.", f"Use one of {', '.join(kinds)}.")
    figure.savefig(path, dpi=110)


def plot_solution(solution: Solution) -> Figure:
    form, unknowns = solution.problem.form, solution.problem.unknowns
    names = [x.name for x in solution.problem.coordinates]
    ranges = list(zip(form.window.lo, form.window.hi, strict=True)) if form.window else []
    axes = {name: np.linspace(*ends, PIXELS) for name, ends in zip(names, ranges[:2], strict=False)}
    fixed = {}
    if form.window and len(ranges) > 2:  # a slice through the middle, or else through the domain
        middle = (form.window.lo + form.window.hi)[None] / 2
        middle = (
            middle
            if form.window.contains(middle)[0]
            else form.window.inside(1, np.random.default_rng(0))
        )
        fixed = dict(zip(names[2:], middle[0, 2:], strict=False))
    time = {names[-1]: np.linspace(*form.span, PIXELS)} if form.span else {}
    draw, size = _layout(len(axes), bool(time))
    figure = Figure((size[0], size[1] * len(unknowns)), layout="constrained")
    for part, u in zip(figure.subfigures(len(unknowns), squeeze=False).flat, unknowns, strict=True):
        draw(part, _values(solution, u, fixed), axes | time, label(u.name))
    if fixed:
        figure.suptitle(label(", ".join(f"{name} = {x:.3g}" for name, x in fixed.items())), size=9)
    return figure


def _values(solution: Solution, u: sp.Expr, fixed: Mapping[str, float]) -> Values:
    return lambda at: solution.evaluate(u, **at, **fixed)


def _layout(space: int, evolves: bool) -> tuple[Callable[..., None], tuple[float, float]]:
    if space + evolves == 1:
        return _curve, (6, 3.2)
    if space == 1:
        return _history, (10, 3.6)
    return (_panels, (10, 6)) if evolves else (_map, (5.6, 4.4))


def _curve(figure: SubFigure, values: Values, axes: Mapping[str, Array], name: str) -> None:
    ((x, ends),) = axes.items()
    points = np.linspace(ends[0], ends[-1], 10 * PIXELS)
    plot = figure.subplots()
    plot.plot(points, values({x: points}))
    plot.set(xlabel=label(x), ylabel=name)


def _map(figure: Figure | SubFigure, values: Values, axes: Mapping[str, Array], name: str) -> None:
    plot = figure.subplots()
    plot.set_aspect(_aspect(axes))
    figure.colorbar(_images([plot], [values(_grid(axes))], axes), ax=plot, label=name)


def _history(figure: SubFigure, values: Values, axes: Mapping[str, Array], name: str) -> None:
    left, right = figure.subplots(1, 2)
    figure.colorbar(_images([left], [values(_grid(axes))], axes), ax=left, label=name)
    (x, points), (t, times) = axes.items()
    for time in np.linspace(times[0], times[-1], 6):
        right.plot(points, values({x: points, t: time}), label=label(f" {t} = {time:.3g}"))
    right.set(xlabel=label(x), ylabel=name)
    right.legend(fontsize=8)


def _panels(figure: SubFigure, values: Values, axes: Mapping[str, Array], name: str) -> None:
    *plane, (t, span) = axes.items()
    plots = list(figure.subplots(*PANELS, sharex=True, sharey=True).flat)
    times = np.linspace(span[0], span[-1], len(plots))
    frames = [values(_grid(dict(plane)) | {t: time}) for time in times]
    figure.colorbar(_images(plots, frames, dict(plane)), ax=plots, label=name)
    for plot, time in zip(plots, times, strict=True):
        plot.set(title=label(f"{t} = {time:.3g}"), aspect=_aspect(dict(plane)))
        plot.label_outer()


def _grid(axes: Mapping[str, Array]) -> dict[str, Array]:
    return dict(zip(axes, np.meshgrid(*axes.values()), strict=True))


def _aspect(axes: Mapping[str, Array]) -> float:
    width, height = (np.ptp(points) for points in axes.values())
    return 1.0 if 1 / 4 < width / height < 4 else width / height


def _images(
    plots: Sequence[Axes], frames: Sequence[Array], axes: Mapping[str, Array]
) -> ScalarMappable:
    """Frames on one colour scale. It is centred on zero if they take both signs in earnest."""
    known = np.concatenate([frame[np.isfinite(frame)] for frame in frames])
    lo, hi = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    signed, top = min(-lo, hi) > 0.1 * max(-lo, hi), max(-lo, hi)
    colours = ScalarMappable(
        Normalize(-top, top) if signed else Normalize(lo, hi), "RdBu_r" if signed else "viridis"
    )
    for plot, frame in zip(plots, frames, strict=True):
        plot.pcolormesh(
            *axes.values(), frame, norm=colours.norm, cmap=colours.cmap, rasterized=True
        )
        plot.set(**dict(zip(("xlabel", "ylabel"), map(label, axes), strict=True)))
    return colours
