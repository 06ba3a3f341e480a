"""How far beyond the window of a Space to solve, so that the cut does not show inside it."""

from collections.abc import Sequence

import numpy as np

from pdedsl.errors import UnsupportedError
from pdedsl.language.form import Statement, Variables
from pdedsl.language.geometry import Array
from pdedsl.language.probe import Probe, sensitivity

DIFFUSION_LENGTHS = 4.5  # erfc(4.5 / 2) is 1.5e-3, and that of an error at the cut
DECAY_LENGTHS = 8.0


def margin(equations: Sequence[Statement], v: Variables, probe: Probe, duration: float) -> Array:
    """For each axis, the distance over which the equations carry information."""
    reach = np.zeros(v.dimension)
    for equation in equations:
        jets, lead = v.jets_in(*equation.expr.expressions), equation.lead
        weights = {j: probe(sensitivity(equation.expr, j), at_start=True) for j in jets}
        spatial = [jet for jet in jets if v.space_order(jet)]
        if not spatial:
            continue
        own = [j for j in jets if lead and v.jets[j].unknown == v.jets[lead].unknown]
        reaction = sum((weights[j] for j in own if not sum(v.jets[j].orders)), np.zeros(1))
        order = v.time_order(lead) if lead is not None else 0
        if not order and reaction.min() <= 0:
            raise UnsupportedError(
                f"On Space, {equation.label} has neither a time derivative nor a linear decay "
                "term, so the solution in the window depends on what happens at infinity.",
                "Use a large Box or Ball, and state the far field as a boundary condition.",
            )
        inertia = np.abs(weights[lead]).clip(1e-300) / duration**order if order else reaction
        growth = max(float((-reaction / inertia).max()), 0.0)
        lengths = np.zeros(v.dimension)
        for jet in spatial:
            p = v.space_order(jet)
            length = float((np.abs(weights[jet]) / inertia).max()) ** (1 / p)
            if not order:
                length *= DECAY_LENGTHS
            else:  # a growing state spreads as a front, faster than by diffusion
                length *= 1.1 if p <= order else max(DIFFUSION_LENGTHS, 2 * growth**0.5 + 2)
            lengths += length * (np.array(v.jets[jet].orders[: v.dimension]) > 0)
        reach = np.maximum(reach, lengths)
    return reach
