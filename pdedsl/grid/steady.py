"""Steady states on one mesh."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdedsl.grid.newton import Newton, rms
from pdedsl.grid.system import Linear, Moment, Sharpness, System
from pdedsl.language.geometry import Array

STEADY = Moment()
PRECISION = 1e-8
SWEEPS = 300
SOFTENINGS = ((1, 3), (4, 1), (16, 0.3), (64, 0.1), (256, 0.03), (1024, 0.01))


@dataclass(frozen=True)
class Steady:
    system: System
    newton: Newton
    sharpness: Sharpness

    def linearize(self, state: Array, steep: bool = True) -> Linear:
        knobs = self.system.knobs(state, STEADY, self.sharpness)
        return self.system.at(STEADY, knobs)(state, steep)

    @property
    def patience(self) -> int:
        """Iterations. A free boundary may move by no more than one cell in each."""
        return 60 + 6 * min(max(self.system.mesh.shape), 100)

    def near(
        self,
        state: Array,
        iterations: int | None = None,
        steer: Callable[[Array, Array], Array] | None = None,
    ) -> Array | None:
        """The solution that Newton's method reaches from a state."""
        return self.newton.solve(
            self.linearize, state, PRECISION, iterations or self.patience, steer=steer
        )

    def continued(self) -> Array | None:
        """From a constant state, with k rising."""
        state, uses = self.constant, [u for block in self.system.blocks for u in block.uses]
        k = self.sharpness.k
        for envelope, hair in SOFTENINGS if any(not use.exact for use in uses) else ():
            soft = Sharpness(
                min(envelope, self.sharpness.envelope),
                hair,
                frozen=False,
                k=k and k * envelope / SOFTENINGS[-1][0],
            )
            if (found := replace(self, sharpness=soft).near(state)) is not None:
                state = found
        return self.near(state)

    def extreme(self) -> Array | None:
        """Start with every falling jump on the envelope's side, and let go of them step by step.

        Under comparison the states then move one way only, and stop at the first solution.
        """
        state, sharpness = self.constant, replace(self.sharpness, hair=1e6, frozen=True)
        for _ in range(SWEEPS):
            if (found := self._held(state, sharpness)) is None:
                return None
            state, before, sharpness = found, state, replace(self.sharpness, frozen=True)
            if before is not self.constant and rms(state - before) < 1e-5 * max(rms(state), 1):
                return state if (polished := self.near(state, 20)) is None else polished
        return self.near(state)

    def _held(self, state: Array, sharpness: Sharpness) -> Array | None:
        held = self.system.at(STEADY, self.system.knobs(state, STEADY, sharpness))
        return self.newton.solve(held, state, PRECISION, self.patience)

    @cached_property
    def constant(self) -> Array:
        return np.repeat(self.system.units.levels / self.system.units.sizes, self.system.mesh.size)
