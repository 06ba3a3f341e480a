"""What a network sees of a point: scaled coordinates, and functions that follow the domain."""

from collections.abc import Sequence
from math import log, pi

import torch
from pydantic import BaseModel, ConfigDict, PositiveFloat
from torch import Tensor

from pdedsl.engines.pinn import taylor
from pdedsl.engines.pinn.taylor import JetPlan


class Axis(BaseModel):
    """A coordinate. A periodic one enters by its phase, so periodicity holds exactly.

    With `onset`, time also enters as log(onset + the share of the span that has passed).
    `wavenumber` is that of the data, in radians for half the range.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")
    lo: float
    hi: float
    periodic: bool = False
    onset: PositiveFloat | None = None
    wavenumber: PositiveFloat = 1.0

    @property
    def half(self) -> float:
        return (self.hi - self.lo) / 2

    @property
    def width(self) -> int:
        return 2 if self.periodic or self.onset else 1

    def jets(self, x: Tensor, plan: JetPlan) -> list[Tensor]:
        if self.periodic:
            phases = (_affine(x, self.lo + lag * self.half, pi / self.half) for lag in (0, 0.5))
            return [plan.compose(taylor.sin, phase) for phase in phases]
        linear = _affine(x, self.lo + self.half, 1 / self.half)
        if not self.onset:
            return [linear]
        passed = _affine(x, self.lo - 2 * self.half * self.onset, 0.5 / self.half)
        lo, hi = log(self.onset), log(1 + self.onset)
        return [linear, _affine(plan.compose(taylor.log, passed), (lo + hi) / 2, 2 / (hi - lo))]


class Sphere(BaseModel):
    """A ball of the domain. Its distance enters too, which a few neurons could not build."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    center: tuple[float, ...]
    radius: PositiveFloat

    def jets(self, coordinates: Sequence[Tensor], plan: JetPlan) -> Tensor:
        offsets = [_affine(x, c, 1 / self.radius) for x, c in zip(coordinates, self.center)]  # noqa: B905
        squared = plan.compose(taylor.square, torch.stack(offsets)).sum(0)
        return _affine(plan.compose(taylor.log, _affine(squared, -1, 0.5)), 0, 1.0)


class Features(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    axes: tuple[Axis, ...]
    spheres: tuple[Sphere, ...] = ()

    @property
    def wavenumbers(self) -> list[float]:
        """For each feature, how fast the first layer should vary with it."""
        own = [
            axis.wavenumber / (pi if axis.periodic else 1)
            for axis in self.axes
            for _ in range(axis.width)
        ]
        return [max(wavenumber, 1.0) for wavenumber in own] + [1.0] * len(self.spheres)

    def jets(self, coordinates: Sequence[Tensor], plan: JetPlan) -> Tensor:
        """Shape (features, channels, points)."""
        jets = [plan.coordinate(x, axis) for axis, x in enumerate(coordinates)]
        columns = [f for axis, x in zip(self.axes, jets, strict=True) for f in axis.jets(x, plan)]
        return torch.stack(columns + [sphere.jets(jets, plan) for sphere in self.spheres])


def _affine(jet: Tensor, origin: float, scale: float) -> Tensor:
    return torch.cat([jet[:1] - origin, jet[1:]]) * scale
