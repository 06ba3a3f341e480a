"""Natural sizes of unknowns, residuals and k, so that units never matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor

from pdedsl.analysis.sampling import Batch
from pdedsl.arrays import Array
from pdedsl.compiler.compile import Block
from pdedsl.compiler.emit import Program
from pdedsl.compiler.operators import Channel


def rms(x: Tensor) -> float:
    """The root mean square of the finite entries."""
    x = x.detach().double()
    x = x[x.isfinite()]
    return float(x.square().mean().sqrt()) if x.numel() else 0.0


@dataclass(frozen=True)
class Scales:
    """The lengths over which the unknowns vary, and by how much each varies about its level."""

    lengths: Array
    levels: Array
    sizes: Array

    def of(self, channels: Sequence[Channel]) -> Array:
        """The size of each channel."""
        lengths = self.lengths.tolist()
        gains = [sum(abs(c) / prod(map(pow, lengths, o)) for o, c in x.operator) for x in channels]
        return np.array(gains) * self.sizes[[channel.unknown for channel in channels]]

    def constant(self, channels: Sequence[Channel], batch: Batch) -> list[Tensor]:
        """The jets of unknowns that stay at their levels."""
        x = batch.coordinates[0]
        return [torch.full_like(x, self.levels[c.unknown] * c.is_value) for c in channels]


class RowScaling:
    """How strongly a block's residuals and the arguments of its graphs respond, near a state.

    With `by_layer`, gradients are taken to be steeper where the conductivity is lower.
    """

    def __init__(
        self,
        block: Block,
        batch: Batch,
        jets: Sequence[Tensor],
        scales: Scales,
        by_layer: bool = True,
    ) -> None:
        # Off the state itself, where a product may vanish and a root has an infinite slope.
        offsets = torch.linspace(0.25, 0.75, len(batch.coordinates[0]), device="cpu").to(jets[0])
        jets = [
            jet + offsets * size for jet, size in zip(jets, scales.of(block.channels), strict=True)
        ]
        self.block = block
        gains: list[Tensor | float] = [1.0] * len(jets)
        if block.steepness and by_layer:
            (steepness,) = block.steepness(*batch.coordinates)
            gains = [steepness if any(o[0] for o, _ in c.operator) else 1.0 for c in block.channels]
        self.rows = responses(block.smooth, batch, jets, gains)
        self.arguments = responses(block.arguments, batch, jets)
        self.heights = [rms(h) for h in block.heights(*batch.coordinates, *batch.given, *jets)]

    def argument_sizes(self, scales: Scales) -> Array:
        sizes = self.arguments @ scales.of(self.block.channels)
        return np.where(sizes > 0, sizes, 1.0)

    def row_sizes(self, scales: Scales) -> Array:
        sizes = self.rows @ scales.of(self.block.channels)
        if sizes.all():
            return sizes
        graphs = zip(self.block.uses, self.heights, self.argument_sizes(scales), strict=True)
        for use, height, argument in graphs:
            sizes[use.row] = sizes[use.row] or height or argument
        return np.where(sizes > 0, sizes, 1.0)

    def natural_k(self, scales: Scales) -> Array:
        """For each use of k, the value at which its graph is as strong as the rest of its row."""
        rows = self.row_sizes(scales)
        rises = [h or rows[use.row] for use, h in zip(self.block.uses, self.heights, strict=True)]
        return np.array(rises) / self.argument_sizes(scales)


@torch.enable_grad()
def responses(
    program: Program, batch: Batch, jets: Sequence[Tensor], gains: Sequence[Tensor | float] = ()
) -> Array:
    """The typical derivative of each output in each channel, times the channel's gain."""
    jets = [jet.detach().clone().requires_grad_() for jet in jets]
    values = program(*batch.coordinates, *batch.given, *jets)
    table = np.zeros((len(values), len(jets)))
    for row, value in zip(table, values, strict=True):
        if value.requires_grad:
            slopes = torch.autograd.grad(
                value, jets, torch.ones_like(value), True, allow_unused=True
            )
            pairs = zip(slopes, gains or [1.0] * len(jets), strict=True)
            row[:] = [0 if slope is None else rms(slope * gain) for slope, gain in pairs]
    return table
