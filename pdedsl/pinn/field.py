"""The trained networks of all time windows, as one function of the coordinates."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from pdedsl.compiler.operators import Channel
from pdedsl.devices import full_precision
from pdedsl.field import Field
from pdedsl.pinn.networks import Network

Reader = Callable[[Network, Sequence[Tensor]], list[Tensor]]


class Networks(Field):
    """`joints` are the times at which one network hands over to the next."""

    def __init__(self, networks: Sequence[Network], joints: Sequence[float]) -> None:
        super().__init__()
        self.windows, self.joints = list(networks), tuple(joints)
        self.networks = nn.ModuleList(networks)

    def jets(self, points: Tensor, channels: Sequence[Channel]) -> list[Tensor]:
        return self._jets(points, lambda network, xs: network.at(xs, channels)(None))

    def read(self, points: Tensor, channels: Sequence[Channel]) -> list[Tensor]:
        return self._jets(points, lambda network, xs: network.read(xs, channels))

    def _jets(self, points: Tensor, reader: Reader) -> list[Tensor]:
        own = points.to(next(self.parameters()))
        with full_precision(own.device):
            return [jet.to(points) for jet in self._by_window(own, reader)]

    def _by_window(self, own: Tensor, reader: Reader) -> list[Tensor]:
        if not (self.joints and len(own)):
            return reader(self.windows[0], own.unbind(1))
        window = torch.bucketize(own[:, -1].detach().contiguous(), own.new_tensor(self.joints))
        values: list[Tensor] = []
        for index in window.unique().tolist():
            here = window == index
            jets = reader(self.windows[index], own[here].unbind(1))
            values = values or [own.new_zeros(len(own)) for _ in jets]
            for value, jet in zip(values, jets, strict=True):
                value[here] = jet
        return values

    @property
    def fitted(self) -> list[float]:
        network = self.windows[0]
        changes = [] if network.constants is None else network.constants.weights[0][:, 0].tolist()
        return [
            g + s * c
            for g, s, c in zip(network.blueprint.guesses, network.steps, changes, strict=True)
        ]
