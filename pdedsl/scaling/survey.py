"""A compiled problem, with the scales that its data show."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pdedsl.compiler.compile import Block, CompiledProblem
from pdedsl.devices import on_host
from pdedsl.errors import ProblemError
from pdedsl.language.geometry import Array
from pdedsl.scaling import readings
from pdedsl.scaling.places import Batch, Interval, Place
from pdedsl.scaling.scales import Gauge, Units, responses

POINTS = 4096
ZERO = 1e-4  # of the guessed size
DOUBLE = on_host(0)


class Survey:
    """`waves` is how many radians the data turn through in half of each axis."""

    def __init__(self, compiled: CompiledProblem, blocks: Sequence[Block] | None = None) -> None:
        self.compiled, self.form, self.blocks = compiled, compiled.form, blocks or compiled.shifted
        self.unknowns, span = len(compiled.unknowns), self.form.span
        self.waves = np.ones(len(compiled.coordinates))
        batches, rough = self.batches(span), self.guess(span)
        for block, batch in zip(self.blocks, batches, strict=True):
            jets = rough.constant(block.channels, batch)
            term = block.smooth.culprit(*batch.coordinates, *batch.given, *jets, ignored=len(jets))
            if term:
                raise ProblemError(
                    f"In {' and '.join(block.labels)}, {term} has no finite value at some points.",
                    "Give it one everywhere, for example with a Piecewise that ends in (0, True).",
                )
        self.waves = readings.waves(self.blocks, batches, rough, self.halves(span))

    def ranges(self, span: Interval | None) -> Array:
        """The ends of each coordinate, as rows."""
        return Place(
            "interior", self.form.geometry, self.form.variables.family, span, DOUBLE
        ).ranges.T

    def halves(self, span: Interval | None) -> Array:
        return np.diff(self.ranges(span))[:, 0] / 2

    def turns(self, span: Interval | None) -> Array:
        """`waves` for a part of the time span."""
        return np.maximum(self.waves * self.halves(span) / self.halves(self.form.span), 1)

    def guess(self, span: Interval | None) -> Units:
        lengths, guesses = self.halves(span) / self.turns(span), self.form.variables.guesses
        return readings.first_guess(
            self.blocks, self.batches(span), lengths, self.unknowns, guesses
        )

    def batches(self, span: Interval | None) -> list[Batch]:
        return [self.batch(block, span) for block in self.blocks]

    def batch(self, block: Block, span: Interval | None) -> Batch:
        place = Place(block.region, self.form.geometry, self.form.variables.family, span, DOUBLE)
        return place.uniform(POINTS, np.random.default_rng(0))

    def gauge(self, block: Block, units: Units) -> Gauge:
        """Near a constant state."""
        batch = self.batch(block, self.form.span)
        return Gauge(block, batch, units.constant(block.channels, batch), units)

    @cached_property
    def floors(self) -> Array:
        """For each output, the norm below which it counts as zero, so that errors have a scale."""
        units, readout = self.guess(self.form.span), self.compiled.outputs
        batch = self.batch(self.blocks[0], self.form.span)
        jets = units.constant(readout.channels, batch)
        return ZERO * responses(readout.program, batch, jets) @ units.of(readout.channels)
