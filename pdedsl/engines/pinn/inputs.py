"""Choose the features that a problem's network sees."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from pdedsl.analysis.sampling import Interval
from pdedsl.analysis.scale_analysis import ScaleAnalysis
from pdedsl.engines.pinn.features import Axis, Features, Kink, Sphere
from pdedsl.engines.pinn.tuning import TUNING
from pdedsl.ir.interfaces import Interfaces
from pdedsl.ir.levels import evaluate
from pdedsl.language.lift import JUMPS


def choose_features(
    analysis: ScaleAnalysis, span: Interval | None, scaled: bool = True
) -> Features:
    """Unless `scaled`, they are the raw coordinates, or the phases of periodic ones."""
    system, axes = analysis.system, []
    begins = bool(span and system.span and span[0] == system.span[0])
    ranges = zip(analysis.ranges(span), analysis.wavenumbers_in(span), strict=True)
    for n, ((lo, hi), wavenumber) in enumerate(ranges):
        periodic = n in system.periodic
        is_time = n == len(analysis.wavenumbers) - 1
        onset = TUNING.onset if begins and is_time else None
        breaks = _breaks(system.interfaces, n)
        axis = Axis(
            lo=lo, hi=hi, periodic=periodic, onset=onset, wavenumber=wavenumber, breaks=breaks
        )
        axes.append(axis if scaled or periodic else Axis(lo=-1, hi=1))
    balls = system.geometry.balls if system.geometry and scaled else []
    spheres = [Sphere(center=tuple(center), radius=radius) for center, radius in balls]
    kinks = _kinks(system.interfaces, system.periodic) if system.interfaces and scaled else []
    return Features(axes=tuple(axes), spheres=tuple(spheres), kinks=tuple(kinks))


def _breaks(interfaces: Interfaces | None, axis: int) -> tuple[float, ...]:
    planes = interfaces.planes[axis] if interfaces and axis < len(interfaces.planes) else ()
    return tuple(planes) if len(planes) <= TUNING.most_kinks else ()


def _kinks(interfaces: Interfaces, periodic: Sequence[int]) -> list[Kink]:
    """One for each side of each curved interface, scaled to its own range. Each is continuous."""
    x, geometry, kinks = interfaces.v.coordinates, interfaces.geometry, []
    points = interfaces.scattered(4 * TUNING.scaling_points)
    seams = np.tile(points, (2 * len(periodic), 1, 1))
    for seam, (axis, ends) in zip(
        seams, product(periodic, (geometry.lo, geometry.hi)), strict=True
    ):
        seam[:, axis] = ends[axis]
    for level in interfaces.curved[: TUNING.most_kinks]:
        for side in () if level.has(*JUMPS) else (level, -level):
            size = evaluate(side, x, points).max()
            if size > 0 and not (evaluate(side, x, seams) > 0).any():
                kinks.append(Kink.of(2 * side / float(size), x))
    return kinks
