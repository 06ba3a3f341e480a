"""Smooth test functions. The error follows a residual's means against them, not its spikes."""

from functools import cache
from heapq import heappop, heappush

import numpy as np
import torch
from torch import Tensor

from pdedsl.devices import upload
from pdedsl.language.geometry import Array
from pdedsl.scaling.places import Batch, Place

COUNTS = (0, 16, 64, 96)  # for each dimension of a region
DECAY = 4.0


def cosines(place: Place, batch: Batch, turns: Array) -> Tensor:
    """The slowest cosines as rows, with a batch's weights, and fading as in the H⁻¹ norm."""
    lo, hi = place.ranges
    count = COUNTS[min(place.dimension, len(COUNTS) - 1)]
    modes = _slowest(tuple(np.where(lo < hi, turns, 0).round(1)), count)
    fading = (1 + ((modes / turns) ** 2).sum(1) / DECAY**2) ** -0.5 * 2 ** ((modes > 0).sum(1) / 2)
    functions = place.tensor(fading[:, None]) * batch.weight
    for axis in np.flatnonzero(modes.any(0)):
        phase = (batch.coordinates[axis] - lo[axis]) * (np.pi / (hi[axis] - lo[axis]))
        waves = torch.outer(place.tensor(np.arange(modes[:, axis].max() + 1.0)), phase).cos()
        functions = functions * waves[upload(modes[:, axis], waves.device)]
    return functions.expand(len(modes), len(batch.coordinates[0]))


@cache
def _slowest(turns: tuple[float, ...], count: int) -> np.ndarray:
    """Multi-indices by rising frequency. An axis with no turns takes no part."""
    found: dict[tuple[int, ...], None] = {}
    queue = [(0.0, (0,) * len(turns))]
    while queue and len(found) < count:
        mode = heappop(queue)[1]
        if mode not in found:
            found[mode] = None
            for axis in np.flatnonzero(turns):
                higher = tuple(n + (i == axis) for i, n in enumerate(mode))
                heappush(
                    queue,
                    (sum((n / t) ** 2 for n, t in zip(higher, turns, strict=True) if n), higher),
                )
    return np.array(list(found), dtype=int).reshape(-1, len(turns))
