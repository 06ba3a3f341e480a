"""Choose the features that a problem's network sees."""

from pdedsl.analysis.sampling import Interval
from pdedsl.analysis.scale_analysis import ScaleAnalysis
from pdedsl.engines.pinn.features import Axis, Features, Sphere
from pdedsl.engines.pinn.tuning import TUNING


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
        axis = Axis(lo=lo, hi=hi, periodic=periodic, onset=onset, wavenumber=wavenumber)
        axes.append(axis if scaled or periodic else Axis(lo=-1, hi=1))
    balls = system.geometry.balls if system.geometry and scaled else []
    spheres = [Sphere(center=tuple(center), radius=radius) for center, radius in balls]
    return Features(axes=tuple(axes), spheres=tuple(spheres))
