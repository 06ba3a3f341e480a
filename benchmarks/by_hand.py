"""The benchmark problems as a user of another PINN library would write them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.stats import qmc

from benchmarks.cases import case
from pdedsl import Box


def _hemisphere(x):
    r = x.norm(dim=1, keepdim=True)
    s = r.clamp(max=0.9)
    return (1 - s * r) / (1 - s * s).sqrt()


# Each takes the points, u, its first and pure second derivatives by axis, and k.
RESIDUALS = {
    "paper": lambda x, u, d, dd, k: d(2) - 0.005 * (dd(0) + dd(1)) + (k * u).clamp(0, 1),
    "dead_core": lambda x, u, d, dd, k: dd(0) - (k * u).clamp(0, 1),
    "oxygen_wave": lambda x, u, d, dd, k: d(1) - dd(0) + (k * u).clamp(0, 1),
    "obstacle": lambda x, u, d, dd, k: dd(0) + dd(1) + k * (_hemisphere(x) - u).relu(),
    "american_put": lambda x, u, d, dd, k: (
        d(1) - 0.02 * x[:, :1] ** 2 * dd(0) - 0.05 * (x[:, :1] * d(0) - u)
        - k * ((1 - x[:, :1]).relu() - u).relu()
    ),
    "dead_core_5d": lambda x, u, d, dd, k: sum(map(dd, range(5))) - (k * u).clamp(0, 1),
    "burgers": lambda x, u, d, dd, k: d(1) + u * d(0) - 0.01 / np.pi * dd(0),
}  # fmt: skip


@dataclass(frozen=True)
class Recipe:
    """Adam takes the share `adam` of the time, and L-BFGS the rest. k rises through `k`.

    With `pool`, Adam's batches come from that many points. `waves` asks for Fourier features.
    """

    width: int
    points: int
    weight: float
    k: tuple[float, ...]
    adam: float = 0.25
    rate: float = 2e-3
    pool: int = 0
    waves: float = 0.0

    def phases(self, seconds):
        """Adam's rate or else None, k and the seconds of each."""
        if self.adam == 1:  # the rate falls at the end
            rates = self.rate * 0.3 ** np.maximum(np.arange(len(self.k)) - len(self.k) + 3, 0)
            return [(r, k, seconds / len(self.k)) for r, k in zip(rates, self.k, strict=True)]
        later = [(None, k, (1 - self.adam) * seconds / len(self.k)) for k in self.k]
        return [(self.rate, self.k[0], self.adam * seconds), *later]


def recipes(name):
    if name == "paper":
        return [
            Recipe(width, 512, 1, k, adam=1, rate=1e-2, pool=200_000, waves=4.5)
            for width, k in [(48, (3, 5, 10, 10)), (48, (3, 5, 10, 20, 20)), (64, (3, 5, 10, 10))]
        ]
    if name == "burgers":
        return [
            Recipe(20, 2000, weight, (1,), adam, 1e-2)
            for weight, adam in [(10, 0.05), (3, 0.1), (1, 0.2)]
        ]
    k = (100, 1e3, 1e4, 3e4) if name == "dead_core_5d" else (10, 100, 1e3, 1e4)
    small = Recipe(16, 800, 1 if name == "dead_core_5d" else 10, (30, 300, 3e3), 0.05, 5e-3)
    return [small, Recipe(20, 1500, 3, k, 0.15), Recipe(32, 3000, 10, k[:3], 0.15)]


class Setup:
    """Points, data and a tanh network with scaled input and output. The paper's has exact data."""

    def __init__(self, name, recipe, seed):
        self.case, self.recipe, self.residual, self.k = case(name), recipe, RESIDUALS[name], 1.0
        system, rng = self.case.problem.system, np.random.default_rng(seed)
        self.ranges, self.size = np.array(system.ranges), float(np.abs(self.case.values).max())

        def timed(space, start=False):
            times = (
                rng.uniform(system.span[0], system.span[not start], len(space))
                if system.span
                else []
            )
            return np.column_stack([space, *[times] * bool(system.span)])

        draws = qmc.Halton(len(self.ranges), seed=seed).random(recipe.pool or recipe.points)
        self.inside = qmc.scale(draws, *self.ranges.T)
        if name == "paper":  # most points lie where the rings are
            self.inside[rng.random(len(draws)) < 0.8, :2] *= 0.62
        elif not isinstance(system.window.domain, Box):
            self.inside = timed(system.window.inside(len(draws), rng))
        faces = [] if name == "paper" else list(system.window.exposed)
        edges = [
            timed(system.window.on(face, max(recipe.points // 8 // len(faces), 2), rng)[0])
            for face in faces
        ]
        edges += [timed(system.window.inside(recipe.points // 8, rng), True)] if system.span else []
        self.edge = np.vstack(edges)
        self.data = self.case.truth(*self.edge.T)[:, None]
        torch.manual_seed(seed)
        self.network = Network(self.ranges, self.size, recipe, name == "paper")

    @torch.no_grad()
    def error(self):
        points = torch.tensor(np.array(self.case.points).T, dtype=torch.get_default_dtype())
        return self.case.distance(self.network(points)[:, 0].numpy())


class Network(torch.nn.Module):
    def __init__(self, ranges, size, recipe, rings):
        super().__init__()
        self.middle = torch.tensor(ranges.mean(1).tolist())
        self.half = torch.tensor(np.ptp(ranges, 1).tolist()) / 2
        self.size, self.rings = size, rings
        self.waves = torch.randn(3, 32) * torch.tensor([[recipe.waves], [recipe.waves], [0.5]])
        sizes = [64 if rings else len(ranges), *[recipe.width] * 3, 1]
        self.layers = torch.nn.ModuleList(torch.nn.Linear(a, b) for a, b in pairwise(sizes))
        for layer in self.layers:
            torch.nn.init.xavier_normal_(layer.weight)
            torch.nn.init.zeros_(layer.bias)

    def forward(self, x):
        x = x.as_subclass(torch.Tensor)
        z = (x - self.middle) / self.half
        if self.rings:
            z = torch.cat([(z @ self.waves).sin(), (z @ self.waves).cos()], 1)
        for layer in self.layers[:-1]:
            z = layer(z).tanh()
        u = self.size * self.layers[-1](z)
        if not self.rings:
            return u
        r2, fading = x[:, :2].square().sum(1, keepdim=True), (-4 * x[:, 2:]).exp()
        return (
            fading * (8 * torch.pi * (1 - 3 / (3 - r2.clamp(max=2.95))).exp()).sin()
            + (1 - fading) * u
        )
