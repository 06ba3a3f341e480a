"""What the data tell before any training: sizes, wavelengths and the pace of change."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pdedsl.compiler.compile import Block
from pdedsl.compiler.operators import Channel
from pdedsl.language.geometry import Array
from pdedsl.scaling.places import Batch
from pdedsl.scaling.scales import Gauge, Units, rms

STRIDE = 1 / 200  # of the half-width: the step over which the data's variation is measured


@torch.enable_grad()
def prescribed(block: Block, batch: Batch) -> list[tuple[Channel, Tensor]]:
    """The values that Dirichlet and initial conditions give to single channels."""
    x = batch.coordinates[0]
    jets = [torch.full_like(x, block.guesses.get(c, 0.0)).requires_grad_() for c in block.channels]
    data = []
    for n, row in enumerate(block.smooth(*batch.coordinates, *batch.given, *jets)):
        if row.requires_grad and all(use.row != n for use in block.uses):
            slopes = torch.autograd.grad(row.sum(), jets, retain_graph=True, allow_unused=True)
            used = [(c, s) for c, s in zip(block.channels, slopes, strict=True) if s is not None]
            used = [(channel, slope) for channel, slope in used if channel not in block.guesses]
            if len(used) == 1:
                data.append((used[0][0], (-row / used[0][1]).detach()))
    return data


def first_guess(
    blocks: Sequence[Block],
    batches: Sequence[Batch],
    lengths: Array,
    unknowns: int,
    guesses: Sequence[float],
) -> Units:
    """A level and a size for each unknown, from the data or else from a balance of terms."""
    given: list[list[Tensor]] = [[] for _ in range(unknowns)]
    for block, batch in zip(blocks[1:], batches[1:], strict=True):
        for channel, values in prescribed(block, batch):
            if channel.is_value and values.isfinite().any():
                given[channel.unknown].append(values[values.isfinite()])
    levels = np.array([np.mean([float(x.mean()) for x in data] or [0]) for data in given])
    spreads = [max((rms(x - m) for x in d), default=0) for d, m in zip(given, levels, strict=True)]
    sizes = np.where(spreads > 1e-12 * np.abs(levels), spreads, 0.0)
    levels, sizes = np.append(levels, guesses), np.append(sizes, [abs(g) or 1 for g in guesses])
    fallback = np.where(levels != 0, np.abs(levels), 1.0)
    for _ in range(unknowns):  # each pass can carry a size across one more equation
        if not sizes.all():
            units = Units(lengths, levels, np.where(sizes > 0, sizes, fallback))
            needs = [_forced(*pair, units, sizes) for pair in zip(blocks, batches, strict=True)]
            sizes = np.where(sizes > 0, sizes, np.max(needs, axis=0))
    return Units(lengths, levels, np.where(sizes > 0, sizes, fallback))


def _forced(block: Block, batch: Batch, units: Units, known: Array) -> Array:
    """The size that each unknown needs to balance the residual of a constant state."""
    flat = units.constant(block.channels, batch)
    gauge = Gauge(block, batch, flat, units)
    table = np.stack(
        [gauge.rows @ replace(units, sizes=one).of(block.channels) for one in np.eye(len(known))], 1
    )
    slopes = gauge.slopes(units)
    knobs = flat[0].new_tensor([*slopes, *0 * slopes])
    rows = block.program(*batch.coordinates, *batch.given, *flat, *knobs)
    force = np.array([float(row.nan_to_num(0, 0, 0).abs().max()) / 2 for row in rows])
    force = (force + table @ known)[:, None]
    needs = np.divide(force, table, out=np.zeros_like(table), where=table > 0)
    smallest = np.where(needs > 0, needs, np.inf).min(0)
    return np.where(np.isfinite(smallest), smallest, 0)


def waves(blocks: Sequence[Block], batches: Sequence[Batch], units: Units, halves: Array) -> Array:
    """For each axis, roughly how many radians the data and the forcing turn through in half of it.

    It goes by total variation, so that a jump counts as one turn and not as many.
    """
    turns = np.ones(len(halves))
    for block, batch in zip(blocks, batches, strict=True):
        rest = [*batch.given, *units.constant(block.channels, batch)]
        rows = block.smooth(*batch.coordinates, *rest)
        for axis, x in enumerate(batch.coordinates):
            if x.min() == x.max() or any(n.any() for n in batch.given[axis : axis + 1]):
                continue
            moved = list(batch.coordinates)
            moved[axis] = x - STRIDE * halves[axis] * (x - x.mean()).sign()
            for row, near in zip(rows, block.smooth(*moved, *rest), strict=True):
                spread = float((row - row.nanmedian()).abs().nanmean())
                if 1e-9 * rms(row) < spread < np.inf:
                    turn = float((row - near).abs().nanmean()) / STRIDE / spread / 2
                    turns[axis] = np.fmax(turns[axis], min(turn, 1 / STRIDE))
    return turns


def pace(block: Block, batch: Batch, units: Units) -> float:
    """The rate at which time derivatives must work to balance the other terms of the equations."""
    gauge = Gauge(block, batch, units.constant(block.channels, batch), units)

    def rows(rate: float) -> Array:
        lengths = np.append(units.lengths[:-1], 1 / rate)
        return gauge.rows @ replace(units, lengths=lengths).of(block.channels)

    rates = np.geomspace(1e-2, 1e8, 121) / units.lengths[-1]
    others = rows(1e-6 * rates[0])
    balanced = np.array([rows(rate) >= 2 * others for rate in rates])
    return float(rates[balanced.argmax(0).max()])
