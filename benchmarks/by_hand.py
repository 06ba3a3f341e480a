"""The benchmark problems as a user of another PINN library would write them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from benchmarks.cases import case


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
    """Adam takes the share `adam` of the time, and L-BFGS the rest. k rises through `k`."""

    width: int
    points: int
    weight: float
    k: tuple[float, ...]
    adam: float = 0.25
    waves: float = 0.0

    def phases(self, seconds):
        """The optimizer, k and seconds of each."""
        first, later = self.k[: 2 if self.adam < 1 else None], self.k[1:] * (self.adam < 1)
        adam = [("adam", k, self.adam * seconds / len(first)) for k in first]
        return adam + [("lbfgs", k, (1 - self.adam) * seconds / len(later)) for k in later]


def recipes(name):
    if name == "paper":
        return [Recipe(64, 2048, 1, (3, 10, 30), 1, 4), Recipe(48, 4096, 1, (3, 10, 30), 0.5, 3)]
    k = (100, 1e3, 1e4, 3e4) if name == "dead_core_5d" else (10, 100, 1e3, 1e4)
    return [Recipe(20, 1500, 3, k), Recipe(32, 3000, 10, k[:3])]


class Setup:
    """Points, data and a tanh network with scaled input and output. The paper's has exact data."""

    def __init__(self, name, recipe, seed):
        self.case, self.recipe, self.residual, self.k = case(name), recipe, RESIDUALS[name], 1.0
        form, rng = self.case.problem.form, np.random.default_rng(seed)
        self.ranges, self.size = np.array(form.ranges), float(np.abs(self.case.values).max())

        def timed(space, start=False):
            times = rng.uniform(form.span[0], form.span[not start], len(space)) if form.span else []
            return np.column_stack([space, *[times] * bool(form.span)])

        self.inside = timed(form.window.inside(recipe.points, rng))
        faces = [] if name == "paper" else list(form.window.exposed)
        edges = [
            timed(form.window.on(face, recipe.points // 8 // len(faces), rng)[0]) for face in faces
        ]
        edges += [timed(form.window.inside(recipe.points // 8, rng), True)] if form.span else []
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
        self.waves = (
            torch.randn(3, 32) * torch.tensor([[3 * recipe.waves]] * 2 + [[2.0]]) if rings else None
        )
        sizes = [64 if rings else len(ranges), *[recipe.width] * 3, 1]
        self.layers = torch.nn.ModuleList(torch.nn.Linear(a, b) for a, b in pairwise(sizes))
        for layer in self.layers:
            torch.nn.init.xavier_normal_(layer.weight)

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
        r2, fading = x[:, :2].square().sum(1, keepdim=True), (-3 * x[:, 2:]).exp()
        return (
            fading * (8 * torch.pi * (1 - 3 / (3 - r2.clamp(max=2.95))).exp()).sin()
            + (1 - fading) * u
        )
