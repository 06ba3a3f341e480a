"""The loss of one time window: weighted residuals on batches, and their Jacobian."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdedsl import ranks
from pdedsl.compiler.compile import Block
from pdedsl.compiler.operators import Channel
from pdedsl.language.form import Observed
from pdedsl.language.geometry import Array
from pdedsl.pinn.layers import Tape
from pdedsl.pinn.moments import cosines
from pdedsl.pinn.networks import Network
from pdedsl.pinn.sampling import Gridded, Scattered, pooled
from pdedsl.scaling.places import Batch

CHUNK = 4096
EDGE = 0.3  # the emphasis of a condition's means, beside that of the equations'

Rows = Callable[[Tape | None], list[Tensor]]


@dataclass(frozen=True)
class Bound:
    """A part on a batch: its residuals as a function of the weights, and test functions."""

    rows: Rows
    tests: Tensor | None

    def with_means(self, row: Tensor) -> list[Tensor]:
        return [row.flatten()] if self.tests is None else [row, self.means(row)]

    def means(self, rows: Tensor) -> Tensor:
        """Every rank holds them whole, so each counts for its share only."""
        assert self.tests is not None
        return ranks.total(self.tests @ rows) / ranks.count() ** 0.5


@dataclass(frozen=True)
class Part:
    """A block with its points, weights and values of k.

    With no block, it matches the batch's given values, or else the earlier window.
    k is exp(lean) times larger where the residual is negative, and as much smaller elsewhere.
    """

    block: Block | None
    channels: Sequence[Channel]
    sampler: Scattered | Gridded
    points: int
    weights: Sequence[float]
    knobs: Sequence[Tensor] = ()
    lean: float = 0.0

    @property
    def is_data(self) -> bool:
        """Whether it compares with observations or with a guide, and not with the equations."""
        return isinstance(self.sampler.place.region, Observed) or (
            not self.block and self.sampler.place.region == "interior"
        )


@dataclass(frozen=True)
class Objective:
    network: Network
    earlier: Network | None
    parts: Sequence[Part]
    turns: Array
    emphasis: float
    fitting: bool = True

    def bind(self, part: Part, batch: Batch) -> Rows:
        """A part's weighted residuals on a batch, as a function of the network's weights."""
        jets = self.network.at(batch.coordinates, part.channels)
        weights = [weight * batch.weight for weight in part.weights]
        if part.block:
            program = part.block.program.partial(*batch.coordinates, *batch.given)
        elif batch.given:
            program = partial(_gaps, batch.given)
        else:
            assert self.earlier is not None
            program = partial(_gaps, self.earlier.jets(batch.coordinates, part.channels))

        def rows(tape: Tape | None) -> list[Tensor]:
            values = jets(tape)
            if part.block and not self.fitting:
                values = [
                    x.detach() if c in part.block.guesses else x
                    for x, c in zip(values, part.channels, strict=True)
                ]
            knobs = list(part.knobs)
            if part.lean:  # a shifted residual has the same sign for every k
                (row,) = program(*(x.detach() for x in values), *knobs)
                knobs[0] = row.sign().mul_(-part.lean).exp_().mul_(knobs[0])
            pairs = zip(program(*values, *knobs), weights, strict=True)
            return [(row * weight).expand_as(values[0]) for row, weight in pairs]

        return rows

    def survey(self) -> None:
        """Call this before each step. Now and then, samplers read back where the residual is."""
        for part in self.parts:
            part.sampler.survey(part.points, partial(self._squares, part))

    def draw(self) -> list[Bound]:
        return self.on([part.sampler.draw(part.points) for part in self.parts])

    def on(self, batches: Sequence[Batch]) -> list[Bound]:
        def bound(part: Part, batch: Batch) -> Bound:
            batch = batch.shard()
            emphasis = self.emphasis * (1 if part is self.parts[0] else EDGE)
            if not (emphasis and part.sampler.place.dimension):
                return Bound(self.bind(part, batch), None)
            return Bound(
                self.bind(part, batch), emphasis * cosines(part.sampler.place, batch, self.turns)
            )

        return list(map(bound, self.parts, batches))

    def fresh(self, points: int, rng: np.random.Generator) -> list[Batch]:
        """Uniform points that no step has seen: this many inside, and fewer for each condition."""
        counts = [points, *(max(points // 4, min(part.points, CHUNK)) for part in self.parts[1:])]
        return [
            pooled(p.sampler.pool, n, rng)
            if p.is_data and isinstance(p.sampler, Scattered) and p.sampler.pool
            else p.sampler.place.uniform(n, rng)
            for p, n in zip(self.parts, counts, strict=True)
        ]

    @staticmethod
    def residual(bound: Sequence[Bound]) -> Tensor:
        return torch.cat([x for b in bound for row in b.rows(None) for x in b.with_means(row)])

    @staticmethod
    @torch.no_grad()
    def loss(bound: Sequence[Bound]) -> float:
        return float(ranks.total(Objective.residual(bound).square().sum()))

    def linearize(self, bound: Sequence[Bound]) -> tuple[Tensor, Tensor]:
        """The residual and its Jacobian. Points are independent, so one backward pass will do."""
        tapes: list[Tape] = [[] for _ in bound]
        taped = [
            (b, row, tape) for b, tape in zip(bound, tapes, strict=True) for row in b.rows(tape)
        ]
        pieces = [b.with_means(row.detach()) for b, row, _ in taped]
        residual = torch.cat([x for piece in pieces for x in piece])
        sizes = [weight.numel() for weight in self.network.parameters()]
        jacobian = residual.new_empty(len(residual), sum(sizes))
        blocks = iter(jacobian.split([len(x) for piece in pieces for x in piece]))
        for b, row, tape in taped:
            signals = torch.autograd.grad(
                row.sum(), [z for _, z in tape], retain_graph=True, materialize_grads=True
            )
            targets = (block := next(blocks)).split(sizes, 1)
            for (inputs, _), signal, target in zip(tape, signals, targets, strict=True):
                target.copy_((signal.permute(2, 1, 0).contiguous().mT @ inputs).flatten(1))
            if b.tests is not None:
                next(blocks).copy_(b.means(block))
        return residual, jacobian

    @torch.no_grad()
    def culprit(self, batches: Sequence[Batch]) -> str | None:
        """The term that is not finite on these points."""
        for part, batch in zip(self.parts, batches, strict=True):
            jets = self.network.jets(batch.coordinates, part.channels)
            inputs = [*batch.coordinates, *batch.given, *jets, *part.knobs]
            if part.block and (term := part.block.program.culprit(*inputs)):
                return term
        return None

    @torch.no_grad()
    def _squares(self, part: Part, batch: Batch) -> Tensor:
        """How badly each point does."""
        one, count = batch.weight.new_ones(()), len(batch.coordinates[0])
        chunks = [Batch(batch.coordinates, batch.given, one)]
        if batch.coordinates[0].ndim == 1:  # stay in the cache
            chunks = [batch.take(slice(i, i + CHUNK), one) for i in range(0, count, CHUNK)]
        return torch.cat([torch.stack(self.bind(part, c)(None)).square().sum(0) for c in chunks])


def _gaps(targets: Sequence[Tensor], *jets: Tensor) -> list[Tensor]:
    return [jet - target for jet, target in zip(jets, targets, strict=True)]
