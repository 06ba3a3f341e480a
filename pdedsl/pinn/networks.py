"""Networks that return jets."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn
from torch.nn import functional

from pdedsl.compiler.operators import Channel, Operator, partial
from pdedsl.pinn.features import Features
from pdedsl.pinn.settings import MLP, Separable
from pdedsl.pinn.taylor import ACTIVATIONS, JetPlan

Tape = list[tuple[Tensor, Tensor]]
Jets = Callable[[Tape | None], list[Tensor]]

GAIN = 1.5


class Blueprint(BaseModel):
    """All that is needed to rebuild a network, but for its weights."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    shape: MLP | Separable
    features: Features
    offsets: tuple[float, ...]
    amplitudes: tuple[float, ...]
    guesses: tuple[float, ...] = ()


class Layers(nn.Module):
    """Dense layers on jets. Each weight matrix holds its bias as the last column."""

    def __init__(self, sizes: Sequence[int], activations: Sequence[str]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.zeros(b, a + 1) for a, b in pairwise(sizes))
        self.activations = [ACTIVATIONS[name] for name in activations]

    @torch.no_grad()
    def randomize(self, waves: Sequence[float], last: float, rng: torch.Generator) -> None:
        for n, weight in enumerate(self.weights):
            draw = torch.randn(weight.shape, generator=rng, dtype=torch.float64)
            draw[:, :-1] /= (weight.shape[1] - 1) ** 0.5
            if n == 0:  # each neuron turns somewhere inside the domain
                draw[:, :-1] *= GAIN * draw.new_tensor(waves)
                centres = torch.rand(draw[:, :-1].shape, generator=rng, dtype=draw.dtype) * 2 - 1
                draw[:, -1] = (draw[:, :-1] * centres).sum(1) + 0.3 * draw[:, -1]
            else:
                draw[:, -1] *= 0.3
            weight.copy_(draw * (last if n == len(self.weights) - 1 else 1))

    def forward(self, jet: Tensor, plan: JetPlan, tape: Tape | None = None) -> Tensor:
        """`tape` collects each layer's input and output, from which a Jacobian follows."""
        for n, weight in enumerate(self.weights):
            bias = functional.pad(
                weight[None, :, -1], (0, 0, 0, len(jet) - 1)
            )  # of the value alone
            z = (jet @ weight[:, :-1].T).add_(bias[:, None])
            if tape is not None:
                inputs = functional.pad(jet.detach(), (0, 1))
                inputs[0, :, -1] = 1
                tape.append((inputs, z))
            jet = plan.compose(self.activations[n], z) if n < len(self.activations) else z
        return jet


class Network(nn.Module):
    """Maps physical coordinates to physical unknowns, and then to the fitted parameters."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        # A layer with no input: its biases are the parameters' relative changes.
        self.constants = Layers([0, len(blueprint.guesses)], []) if blueprint.guesses else None

    @staticmethod
    def of(blueprint: Blueprint) -> "Network":
        return (_Dense if isinstance(blueprint.shape, MLP) else _Separable)(blueprint)

    def randomize(self, rng: torch.Generator) -> None:
        raise NotImplementedError

    def vector(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self.parameters()])

    def assign(self, vector: Tensor) -> None:
        """By copying. Views would change the weights' alignment, and with it the rounding."""
        weights = list(self.parameters())
        for weight, part in zip(weights, vector.split([w.numel() for w in weights]), strict=True):
            weight.data.copy_(part.view_as(weight))

    def at(self, coordinates: Sequence[Tensor], channels: Sequence[Channel]) -> Jets:
        """The channels at these points, as a function of the weights as they then are.

        The coordinates are all flat, or else the axes of a grid.
        """
        plan, unknowns = self.blueprint, len(self.blueprint.offsets)
        own = [channel for channel in channels if channel.unknown < unknowns]
        raw = self._at(coordinates, own) if own else lambda _: []
        offsets, amplitudes = plan.offsets + plan.guesses, plan.amplitudes + self.steps

        def scaled(jet: Tensor, channel: Channel) -> Tensor:
            jet = jet * amplitudes[channel.unknown]
            constant = sum(c for orders, c in channel.operator if not any(orders))
            return jet + offset if (offset := constant * offsets[channel.unknown]) else jet

        def jets(tape: Tape | None) -> list[Tensor]:
            fitted = self._fitted(coordinates, tape)
            values = iter(raw(tape))
            return [
                scaled(next(values) if c in own else fitted[c.unknown - unknowns], c)
                for c in channels
            ]

        return jets

    @property
    def steps(self) -> tuple[float, ...]:
        """How far each fitted parameter moves with a unit of its weight."""
        return tuple(abs(guess) or 1.0 for guess in self.blueprint.guesses)

    def _fitted(self, coordinates: Sequence[Tensor], tape: Tape | None) -> Sequence[Tensor]:
        if self.constants is None:
            return ()
        shape = torch.broadcast_shapes(*(x.shape for x in coordinates))
        nothing = coordinates[0].new_zeros(1, shape.numel(), 0)
        return self.constants(nothing, None, tape).view(*shape, len(self.steps)).unbind(-1)

    @torch.no_grad()
    def jets(self, coordinates: Sequence[Tensor], channels: Sequence[Channel]) -> list[Tensor]:
        return self.at(coordinates, channels)(None)

    def _at(self, coordinates: Sequence[Tensor], channels: Sequence[Channel]) -> Jets:
        raise NotImplementedError


class _Dense(Network):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        shape = blueprint.shape
        sizes = [len(blueprint.features.waves), *shape.hidden, len(blueprint.offsets)]
        self.layers = Layers(sizes, shape.activations)

    def randomize(self, rng: torch.Generator) -> None:
        shape = self.blueprint.shape
        if isinstance(shape, MLP) and shape.scaled:
            return self.layers.randomize(self.blueprint.features.waves, 0.01, rng)
        for weight in self.layers.weights:  # as torch.nn.Linear does, like most papers
            draw = 2 * torch.rand(weight.shape, generator=rng) - 1
            weight.data.copy_(draw / (weight.shape[1] - 1) ** 0.5)

    def _at(self, coordinates: Sequence[Tensor], channels: Sequence[Channel]) -> Jets:
        plan = JetPlan.of(tuple(channel.operator for channel in channels), len(coordinates))
        full = torch.broadcast_tensors(*coordinates)
        features = self.blueprint.features.jets([x.reshape(-1) for x in full], plan)
        places = [(plan.index[channel.operator], channel.unknown) for channel in channels]

        def jets(tape: Tape | None) -> list[Tensor]:
            jet = self.layers(features, plan, tape)
            return [jet[operator, :, unknown].view(full[0].shape) for operator, unknown in places]

        return jets


class _Separable(Network):
    """A sum of products of functions of one coordinate. On a grid it costs a matrix product."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        shape = blueprint.shape
        assert isinstance(shape, Separable)
        self.rank = shape.rank
        self.features = [Features(axes=(axis,)) for axis in blueprint.features.axes]
        outputs = shape.rank * len(blueprint.offsets)
        self.factors = [
            Layers([len(f.waves), *shape.hidden, outputs], shape.activations) for f in self.features
        ]
        self.layers = nn.ModuleList(self.factors)

    def randomize(self, rng: torch.Generator) -> None:
        for n, (factor, features) in enumerate(zip(self.factors, self.features, strict=True)):
            factor.randomize(features.waves, 1.0 if n else 0.1, rng)

    def _at(self, coordinates: Sequence[Tensor], channels: Sequence[Channel]) -> Jets:
        return lambda _: self._jets(coordinates, channels)

    def _jets(self, coordinates: Sequence[Tensor], channels: Sequence[Channel]) -> list[Tensor]:
        factors = []
        for axis, x in enumerate(coordinates):
            order = max(orders[axis] for c in channels for orders, _ in c.operator)
            plan = JetPlan.of((partial((order,)),), 1)
            jet = self.factors[axis](self.features[axis].jets([x.reshape(-1)], plan), plan)
            factors.append([d.view(*x.shape, -1, self.rank).unbind(-2) for d in jet.unbind(0)])
        on_grid = coordinates[0].ndim > 1
        return [
            self._contract([[d[c.unknown] for d in f] for f in factors], c.operator, on_grid)
            for c in channels
        ]

    def _contract(self, factors: list[list[Tensor]], operator: Operator, on_grid: bool) -> Tensor:
        rests: dict[int, list[Tensor]] = defaultdict(list)
        for (first, *others), c in operator:
            parts = [f[n] for f, n in zip(factors[1:], others, strict=True)][::-1]
            weight = factors[0][0].new_full((self.rank,), c / self.rank**0.5)
            rests[first].append(reduce(torch.mul, parts, weight))
        left = [factors[0][first] for first in rests]
        right = [reduce(torch.add, terms) for terms in rests.values()]
        if not on_grid:
            return reduce(torch.add, ((a * b).sum(-1) for a, b in zip(left, right, strict=True)))
        products = (a.flatten(0, -2) @ b.flatten(0, -2).T for a, b in zip(left, right, strict=True))
        return reduce(torch.add, products).view(-1, *right[0].shape[1:-1])


@torch.no_grad()
def rebuild(network: Network, blueprint: Blueprint, rng: torch.Generator) -> Network:
    """The same function as a wider MLP with other amplitudes. Nothing hears the new neurons yet."""
    wider = Network.of(blueprint).to(next(network.parameters()))
    wider.randomize(rng)
    for old, new in zip(network.parameters(), wider.parameters(), strict=True):
        rows, columns = old.shape
        new[:rows] = 0
        new[:rows, : columns - 1], new[:rows, -1] = old[:, :-1], old[:, -1]
    new.mul_(new.new_tensor(network.blueprint.amplitudes)[:, None]).div_(
        new.new_tensor(blueprint.amplitudes)[:, None]
    )
    return wider
