"""One network on one stretch of time, and its loss at each stage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pdedsl.compiler.operators import Channel, partial
from pdedsl.devices import on_host
from pdedsl.language.form import Observed
from pdedsl.pinn import continuation
from pdedsl.pinn.descent import Descent
from pdedsl.pinn.levenberg import Levenberg
from pdedsl.pinn.networks import Blueprint, Network, rebuild
from pdedsl.pinn.objective import Objective, Part
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.sampling import Gridded, Scattered
from pdedsl.pinn.settings import MLP, LevenbergMarquardt
from pdedsl.pinn.stages import Stage
from pdedsl.scaling.places import Batch, Interval, Place
from pdedsl.scaling.scales import Gauge, Units, rms

GAUGE_POINTS = 1024
SMALLEST = 1e-4  # of the first guess: a solution that is zero still needs a scale
HEAD_START = 4  # stages of k that a run skips when it starts from a solution
TARGET_WEIGHT = 30


class Window:
    units: Units

    def __init__(
        self, plan: Plan, span: Interval | None, earlier: Window | None, rng: np.random.Generator
    ) -> None:
        self.plan, self.span, self.earlier, self.rng = plan, span, earlier, rng
        if earlier:
            self.units = replace(earlier.units, lengths=plan.halves(span) / plan.turns(span))
        else:
            self.units = plan.units if span == plan.first_window else plan.guess(span)
        self.floor = SMALLEST * self.units.sizes[: plan.unknowns]
        self.last: Objective | None = None
        shape = plan.stage(0).shape
        scaled = not isinstance(shape, MLP) or shape.scaled
        blueprint = Blueprint(
            shape=shape,
            features=plan.features(span, scaled),
            offsets=tuple(self.units.levels[: plan.unknowns] * scaled),
            amplitudes=tuple(self.units.sizes[: plan.unknowns] ** scaled),
            guesses=plan.guesses,
        )
        self.network = Network.of(blueprint).to(plan.like)
        self.network.randomize(self._generator())
        self.optimizer = (
            Levenberg(plan.optimizer)
            if isinstance(plan.optimizer, LevenbergMarquardt)
            else Descent(self.network.parameters(), plan.optimizer)
        )

    def measure(self) -> None:
        """Replace the guessed sizes by those of the solution so far."""
        batch = self.plan.place("interior", self.span).uniform(4 * GAUGE_POINTS, self.rng)
        values = self.network.jets(batch.coordinates, self._in_time([1] * self.plan.unknowns))
        self._resize(dict(enumerate(values)))

    def _resize(self, values: dict[int, Tensor]) -> None:
        levels, sizes = self.units.levels.copy(), self.units.sizes.copy()
        for n, u in values.items():
            levels[n], sizes[n] = float(u.mean()), np.fmax(rms(u - u.mean()), self.floor[n])
        self.units = replace(self.units, levels=levels, sizes=sizes)

    def activity(self) -> float:
        """The radians that the solution would turn through in this window, at its last pace."""
        assert self.span is not None
        start, end = self.span
        late = self.plan.place("interior", ((start + 2 * end) / 3, end))
        channels = self._in_time([2] * self.plan.unknowns)[1::2]
        rates = self.network.jets(late.uniform(GAUGE_POINTS, self.rng).coordinates, channels)
        return float(
            (np.array([rms(rate) for rate in rates]) / self.units.sizes).max() * (end - start)
        )

    def grow(self, stage: Stage) -> None:
        # A resumed run may come with the network of another device or release, and keeps it.
        old, new = self.network.blueprint.shape, stage.shape
        if not self.plan.network and old.kind == new.kind and old.hidden <= new.hidden:
            changes = {
                "shape": stage.shape,
                "amplitudes": tuple(self.units.sizes[: self.plan.unknowns]),
            }
            blueprint = self.network.blueprint.model_copy(update=changes)
            self.network = rebuild(self.network, blueprint, self._generator())
            if isinstance(self.optimizer, Descent):
                self.optimizer = Descent(self.network.parameters(), self.optimizer.settings)

    def objective(self, stage: Stage, share: float = 1.0, fitting: bool = True) -> Objective:
        """The loss on the first `share` of the window. Unless `fitting`, guesses stand for data."""
        span = self.span and (self.span[0], self.span[0] + share * (self.span[1] - self.span[0]))
        parts = [
            self._joint(stage)
            if self.earlier and block.region == "initial"
            else self._part(index, stage, self.plan.place(block.region, span))
            for index, block in enumerate(self.plan.blocks)
            if fitting or not isinstance(block.region, Observed)
        ]
        earlier = self.earlier.network if self.earlier else None
        return Objective(
            self.network, earlier, parts, self.plan.turns(self.span), stage.emphasis, fitting
        )

    def imitation(self, stage: Stage, target: Batch) -> Objective:
        """The distance from known values of the outputs' channels, which set the sizes too."""
        time, channels = target.coordinates[-1], self.plan.compiled.outputs.channels
        here = (time >= self.span[0]) & (time <= self.span[1]) if self.span else slice(None)
        own = target.take(here, target.weight)
        if len(own.coordinates[0]) <= 1:
            self.grow(stage)
            return self.objective(stage)
        pairs = zip(channels, own.given, strict=True)
        self._resize({channel.unknown: u for channel, u in pairs if channel.is_value})
        self.grow(stage)
        points, values = ([x.to(self.plan.like) for x in xs] for xs in (own.coordinates, own.given))
        sampler = Scattered(self.plan.place("interior", self.span), False, 1, self.rng)
        sampler.pool = Batch(points, values, own.weight)
        weights = TARGET_WEIGHT / self.units.of(channels)
        part = Part(None, channels, sampler, min(stage.points, 4096), weights.tolist())
        return Objective(self.network, None, [part], self.plan.turns(self.span), 0)

    def _generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(int(self.rng.integers(2**63)))

    def _part(self, index: int, stage: Stage, place: Place) -> Part:
        block, settings = self.plan.blocks[index], self.plan.settings
        batch = place.uniform(GAUGE_POINTS, self.rng)
        jets = self.network.jets(batch.coordinates, block.channels)
        gauge = Gauge(block, batch, jets, self.units)
        if values := settings.schedule.k:
            knobs = [continuation.rung(values, stage.index)] * len(block.uses) + [0] * len(
                block.uses
            )
        else:
            arguments = block.arguments(*batch.coordinates, *batch.given, *jets)
            start = self.plan.starts[index]
            knobs = continuation.knobs(
                gauge,
                self.units,
                stage.index + (HEAD_START if self.plan.earlier else 0),
                stage.sharpness,
                start,
                arguments,
                self.plan.compiled.one_sided,
            )
        weight = stage.data_weight if isinstance(block.region, Observed) else stage.condition_weight
        weights = (weight if index else 1) / gauge.row_sizes(self.units)
        weights = weights if settings.balanced else np.ones_like(weights)
        tensors = [on_host(k).to(self.plan.like.dtype) for k in knobs]  # scalars, on the host
        lean = 0.0
        if self.span and knobs and not (index or values) and self.plan.gridded(stage.shape):
            lean = continuation.lean(block, batch, jets, knobs[0])
        sampling = self._sampler(place, stage)
        return Part(block, block.channels, *sampling, weights.tolist(), tensors, lean)

    def _joint(self, stage: Stage) -> Part:
        channels = self._in_time(self.plan.form.time_orders)
        weights = stage.condition_weight / self.units.of(channels)
        place = self.plan.place("initial", self.span)
        return Part(None, channels, *self._sampler(place, stage), weights.tolist())

    def _sampler(self, place: Place, stage: Stage) -> tuple[Scattered | Gridded, int]:
        settings, points = self.plan.settings.sampler, stage.points
        if isinstance(place.region, Observed):
            return Scattered(place, False, None, self.rng), min(
                len(place.region.values), 4 * GAUGE_POINTS
            )
        if self.plan.gridded(stage.shape):
            if isinstance(place.region, tuple):
                return Scattered(place, settings.adaptive, None, self.rng), 64 * place.faces
            points //= 1 if place.region == "interior" else 4
            return Gridded(place, self.plan.shares, settings.adaptive, self.rng), max(points, 1)
        if place.region != "interior" and self.plan.settings.balanced:
            points = max(points // (8 if place.dimension == 1 else 4), 16 * place.faces)
        return Scattered(place, settings.adaptive, settings.pool, self.rng), points

    def _in_time(self, counts: Sequence[int]) -> list[Channel]:
        """So many time derivatives of each unknown, from the value on."""
        space = (0,) * (len(self.plan.waves) - 1)
        return [
            Channel(u, partial((*space, n))) for u, count in enumerate(counts) for n in range(count)
        ]
