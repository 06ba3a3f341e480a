"""The values of k at each stage, and where each ramp lies beside its jump."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pdedsl.compiler.compile import Block
from pdedsl.language.geometry import Array
from pdedsl.scaling.places import Batch
from pdedsl.scaling.readings import prescribed
from pdedsl.scaling.scales import Gauge, Units

# Slopes of ramps, in heights of the jump for each size of the unknown.
CROSSING = (3, 6, 12, 24, 48, 96, 192)
ONE_SIDED = (0.3, 1, *CROSSING)  # a steep start would not find the extreme solution
ENVELOPES = (0.25, 1, 4, 16, 32, 64, 128, 256, 512, 1024)
CENTRE_FROM = 3  # the stage by which a steady problem has chosen its branch
MARGIN = 0.5  # half-widths between a ramp and a state that rests beside it, lest noise set it off
LEAN = 0.22  # with a push on one side only, k is exp(2 * LEAN) times larger on the other
RESTING = 0.05  # the share of points that must lie on a jump for the state to rest on it


@dataclass(frozen=True)
class Start:
    """How the initial data lie to each ramp: resting on its jump, or `gaps` away on its side."""

    resting: Array
    gaps: Array


def read_start(
    block: Block, batch: Batch, initial: Block, start: float, units: Units, lower: bool
) -> Start:
    *space, t = batch.coordinates
    at_start = Batch([*space, torch.full_like(t, start)], [], batch.weight)
    data = dict(prescribed(initial, at_start))
    jets = [data.get(channel, torch.full_like(t, torch.nan)) for channel in block.channels]
    inputs = [*at_start.coordinates, *batch.given]
    gauge = Gauge(block, batch, flat := units.constant(block.channels, batch), units)
    resting, gaps = [], []
    ramps = zip(block.arguments(*inputs, *jets), block.heights(*inputs, *flat), strict=True)
    for (argument, height), size in zip(ramps, gauge.argument_sizes(units), strict=True):
        # An envelope's ramp lies on one side of the jump. Depth is the distance into that side.
        depth = argument * torch.where((height > 0) == lower, 1, -1)
        near = (depth <= 1e-12 * size) & (depth > -0.01 * size)
        inside = depth[depth > 1e-12 * size]
        resting.append(float(near.double().mean()) > RESTING)
        gaps.append(float(inside.quantile(0.25)) if len(inside) > RESTING * len(t) else np.inf)
    return Start(np.array(resting), np.array(gaps))


def knobs(
    gauge: Gauge,
    units: Units,
    stage: int,
    sharpness: float,
    start: Start | None,
    arguments: Sequence[Tensor],
    one_sided: bool,
) -> list[float]:
    """k for each use, and then its centring. `arguments` are those of the state reached so far."""
    natural, sizes = gauge.slopes(units), gauge.argument_sizes(units)
    shifts = gauge.slopes(replace(units, lengths=units.lengths / sharpness))
    values, centrings = [], []
    for n, use in enumerate(gauge.block.uses):
        k, centred = natural[n], 0.0
        if use.exact:
            k = shifts[n]
        elif use.kind == "envelope":
            k *= rung(ENVELOPES, stage + (0 if one_sided else 2))
        elif start is None:
            resting = float((arguments[n].abs() < 1e-3 * sizes[n]).double().mean()) > RESTING
            k, centred = k * rung(ONE_SIDED, stage), stage >= CENTRE_FROM and not resting
        elif start.resting[n]:
            k, centred = k * rung(ONE_SIDED, stage), -MARGIN
        else:  # data inside the ramp would switch it on, although they never reach the jump
            k *= rung(CROSSING, stage) * max(1, sizes[n] / (2.5 * start.gaps[n]))
            centred = 1
        values.append(float(k))
        centrings.append(float(centred))
    return values + centrings


def lean(block: Block, batch: Batch, jets: Sequence[Tensor], k: float) -> float:
    """How unevenly k should hold the two sides of a shift. It is 0 unless that is the only use.

    Errors die on a side where the graph pushes an evolving state to the jump. On a side with no
    push they last, and add up to a bias.
    """
    if [use.kind for use in block.uses] != ["shift"] or len(block.labels) > 1:
        return 0.0
    still = [x * channel.is_value for x, channel in zip(jets, block.channels, strict=True)]
    (push,) = block.program(*batch.coordinates, *still, *jets[0].new_tensor([1e4 * k, 0]))
    down, up = (
        float(side.sum() / side.count_nonzero().clamp(1)) for side in (push.relu(), (-push).relu())
    )
    return LEAN * (down - up) / (down + up) if 0 < down + up < np.inf else 0.0


def rung(ladder: Sequence[float], stage: int) -> float:
    return ladder[min(stage, len(ladder) - 1)]
