"""The defaults: a network and an optimizer, from a problem's dimension, scales and data."""

from dataclasses import replace
from itertools import pairwise
from math import prod

import numpy as np
import torch

from pdedsl.compiler.compile import Block, CompiledProblem
from pdedsl.devices import capacity
from pdedsl.errors import LimitError, ProblemError
from pdedsl.field import Field, guide_from
from pdedsl.language.domains import Box
from pdedsl.language.form import Region
from pdedsl.limits import require_at_most
from pdedsl.pinn import stages
from pdedsl.pinn.continuation import Start, read_start
from pdedsl.pinn.features import Axis, Features, Sphere
from pdedsl.pinn.settings import (
    MLP,
    MOST_POINTS,
    SOAP,
    LevenbergMarquardt,
    Separable,
    Settings,
    Shape,
    Tucker,
)
from pdedsl.pinn.stages import Stage
from pdedsl.scaling import readings
from pdedsl.scaling.places import Interval, Place
from pdedsl.scaling.survey import Survey

MOST_CORE = 2**24
ONSET = 0.03
WINDOW_TURNS = 12.0  # radians of change that one network holds well
WINDOW_TURNS_IN_SPACE = 4.0
MOST_LM_WEIGHTS = 6000
MOST_JACOBIAN = 2**27


class Plan(Survey):
    """`earlier` is a solution to start from."""

    def __init__(
        self,
        compiled: CompiledProblem,
        settings: Settings,
        device: torch.device,
        earlier: Field | None = None,
    ) -> None:
        super().__init__(
            compiled, compiled.plain if settings.schedule.residual == "plain" else None
        )
        self.settings, span = settings, self.form.span
        self.earlier = None if earlier is None else guide_from(compiled, earlier)
        self.guesses = self.form.variables.guesses
        self.window_turns = WINDOW_TURNS_IN_SPACE if len(self.waves) > 1 else WINDOW_TURNS
        self.first_window = self._first_window(span) if span else None
        self.units = self.guess(self.first_window)
        self.starts = [self._start(block) for block in self.blocks]

        self.on_box = bool(self.form.geometry and isinstance(self.form.geometry.domain, Box))
        self.capacity = capacity(device)
        self.network = settings.network or self._network()
        small = isinstance(self.network, MLP) and self._weights(self.network) < MOST_LM_WEIGHTS / 2
        growing = stages.BRISK if self._detailed else LevenbergMarquardt()
        self.optimizer = settings.optimizer or (
            growing if not self.network else LevenbergMarquardt() if small else SOAP()
        )
        self.second_order = isinstance(self.optimizer, LevenbergMarquardt)
        single = not self.second_order and self._suits_float32()
        dtype = getattr(torch, settings.dtype or ("float32" if single else "float64"))
        self.like = torch.zeros((), dtype=dtype, device=device)
        self._check(self.stage(0))

    def place(self, region: Region, span: Interval | None) -> Place:
        family, spread = self.form.variables.family, self.settings.sampler.spread
        return Place(region, self.form.geometry, family, span, self.like, spread)

    def features(self, span: Interval | None, scaled: bool = True) -> Features:
        axes = []
        for n, ((lo, hi), turn) in enumerate(zip(self.ranges(span), self.turns(span), strict=True)):
            periodic = n in self.form.periodic
            # Rough initial data smooth out fast, so time needs a finer scale at its start.
            first = span and n == len(self.waves) - 1 and span[0] == (self.form.span or span)[0]
            own = Axis(lo=lo, hi=hi, periodic=periodic, onset=ONSET if first else None, waves=turn)
            axes.append(own if scaled or periodic else Axis(lo=-1, hi=1))
        balls = self.form.geometry.balls if self.form.geometry and scaled else []
        spheres = [Sphere(center=tuple(center), radius=radius) for center, radius in balls]
        return Features(axes=tuple(axes), spheres=tuple(spheres))

    def stage(self, index: int) -> Stage:
        shape, settings = self.network or self._growing(index), self.settings
        if self.second_order:
            # Equations of a system share their points, but each point must still be seen.
            size = self._weights(shape) / self.unknowns**0.5
            stage = stages.settling(index, shape, size, rough=bool(self.blocks[0].uses))
            points = min(min(self.capacity, 2) * stage.points, self._most_points(shape))
        else:
            stage = stages.cycle(index, shape, self.gridded(shape), growing=not self.network)
            points = min(self.capacity * stage.points, 256 ** len(self.waves), MOST_POINTS)
        return replace(
            stage,
            points=settings.sampler.points or points,
            steps=settings.schedule.steps or stage.steps,
            # High derivatives make the equations' residual loud.
            condition_weight=stage.condition_weight ** max(self._order - 1, 1),
        )

    @property
    def most_cycles(self) -> int:
        return stages.MOST_CYCLES if self.network else len(stages.RANK_STEPS)

    def slowdown(self, index: int) -> float:
        """Roughly, the time of a step in this stage over that in the one before."""
        return (self.stage(index).points / self.stage(max(index - 1, 0)).points) ** 0.75

    def gridded(self, shape: Shape) -> bool:
        sampler = self.settings.sampler
        plain = not (sampler.pool or sampler.spread) and 2 <= len(self.waves) <= 4
        return not isinstance(shape, MLP) and self.on_box and plain

    @property
    def shares(self) -> list[float]:
        """How many points or functions each axis of a product gets, beside the others."""
        return [1.0] * (len(self.waves) - 1) + [stages.TIME_SHARE if self.form.span else 1.0]

    def __str__(self) -> str:
        stage, span = self.stage(0), self.first_window
        kind = f"{type(stage.shape).__name__} {stage.shape.hidden}, "
        kind += "/".join(stage.shape.activations)
        kind += f", ranks {stage.shape.ranks}" if isinstance(stage.shape, Tucker) else ""
        sizes = zip(self.compiled.unknowns, self.units.levels, self.units.sizes, strict=False)
        lengths = zip(self.compiled.coordinates, self.units.lengths, strict=True)
        rows = {
            "network": kind + ("" if self.network else ", wider at each stage"),
            "optimizer": f"{type(self.optimizer).__name__}, {str(self.like.dtype)[6:]}",
            "points": f"{stage.points} a step",
            "residual": self.settings.schedule.residual,
            "unknowns": ", ".join(f"{u} ≈ {level:.3g} ± {size:.3g}" for u, level, size in sizes),
            "lengths": ", ".join(f"{x}: {length:.3g}" for x, length in lengths),
        }
        if span and span != self.form.span:
            rows["windows"] = f"the first ends at {span[1]:.3g}"
        return "\n".join(f"{name:<10} {value}" for name, value in rows.items())

    def _first_window(self, span: Interval) -> Interval:
        start, length = span[0], span[1] - span[0]
        if self.guesses or not any(self.form.time_orders):  # all the data bear on each parameter
            return span
        if self.settings.windows:
            return (
                span
                if self.settings.windows == 1
                else (start, start + length / self.settings.windows)
            )
        for _ in range(8):  # the sizes of the unknowns, and so the pace, depend on the length
            window = (start, start + length)
            pace = readings.pace(
                self.blocks[0], self.batch(self.blocks[0], window), self.guess(window)
            )
            turns = max(pace * length, 4 * self.turns(window)[-1])
            if turns < 1.5 * WINDOW_TURNS:
                break
            length *= max(WINDOW_TURNS / turns, (WINDOW_TURNS / turns / 4) ** 0.5)
        return span if length == span[1] - span[0] else (start, start + length)

    def _start(self, block: Block) -> Start | None:
        initial = [block for block in self.blocks if block.region == "initial"]
        if not (initial and self.form.span and block.uses):
            return None
        batch, lower = self.batch(block, self.form.span), self.compiled.side == "lower"
        return read_start(block, batch, initial[0], self.form.span[0], self.units, lower)

    @property
    def _detailed(self) -> bool:
        """Gauss-Newton affords some 2000 weights: too few for fine detail in three directions."""
        optimizer = self.settings.optimizer
        if isinstance(optimizer, LevenbergMarquardt) or (self.guesses and not optimizer):
            return False
        detail = float(np.prod(self.turns(self.first_window)))
        return self.on_box and 3 <= len(self.waves) <= 4 and detail > stages.WAVY**2

    def _network(self) -> Shape | None:
        """None stands for a network that grows."""
        if self._detailed:  # a core with four axes has no room for fine detail on each
            return Separable() if len(self.waves) == 4 else None
        optimizer = self.settings.optimizer
        return MLP() if optimizer and not isinstance(optimizer, LevenbergMarquardt) else None

    def _growing(self, index: int) -> Shape:
        if self._detailed:
            return stages.tucker(index, self.shares, self.unknowns)
        return stages.dense(index, self.turns(self.first_window), self.unknowns, self.capacity)

    def _weights(self, shape: Shape) -> int:
        inputs = len(self.features(self.first_window).waves)
        return sum((a + 1) * b for a, b in pairwise([inputs, *shape.hidden, self.unknowns]))

    def _most_points(self, shape: Shape) -> int:
        return MOST_JACOBIAN // (self._weights(shape) * self.unknowns)

    @property
    def _order(self) -> int:
        return max(sum(o) for b in self.blocks for c in b.channels for o, _ in c.operator)

    def _suits_float32(self) -> bool:
        """Seven digits and a small range of exponents serve only moderate units."""
        units, ends = self.units, np.abs(self.ranges(self.form.span)).max(1)
        scales = np.abs(np.log10([*units.lengths, *units.sizes]))
        offsets = [*(ends / units.lengths / 100), *(np.abs(units.levels) / units.sizes)]
        return self._order <= 2 and scales.max() < 6 and max(offsets) < 30

    def _check(self, stage: Stage) -> None:
        if "relu" in stage.shape.activations and self._order >= 2:
            raise ProblemError(
                f"A ReLU network has no second derivative, and the order is {self._order}.",
                'Use activation="tanh".',
            )
        if isinstance(stage.shape, Tucker):
            names, ranks = self.compiled.coordinates, stage.shape.ranks
            if len(ranks) != len(names):
                raise ProblemError(
                    f"Tucker has {len(ranks)} ranks.", f"Give one for each of {', '.join(names)}."
                )
            require_at_most(prod(ranks) * self.unknowns, MOST_CORE, "weights in a Tucker core")
        if not self.second_order:
            return
        if not isinstance(stage.shape, MLP):
            kind = type(stage.shape).__name__
            raise ProblemError("LevenbergMarquardt needs an MLP.", f"Use SOAP with {kind}.")
        if (weights := self._weights(stage.shape)) > MOST_LM_WEIGHTS:
            raise LimitError(
                f"{weights} weights are past LevenbergMarquardt's limit of {MOST_LM_WEIGHTS}.",
                "Use a smaller network, or SOAP.",
            )
        if stage.points > self._most_points(stage.shape):
            raise LimitError(
                f"{weights} weights on {stage.points} points are past the limit of "
                f"{MOST_JACOBIAN} Jacobian entries for LevenbergMarquardt.",
                "Use a smaller network, fewer points, or SOAP.",
            )
