"""Jets of a model that we know nothing about, by nested automatic differentiation."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from pdedsl.compiler.operators import Channel, Orders


def autograd_jets(
    model: Callable[[Tensor], Tensor], points: Tensor, channels: Sequence[Channel], unknowns: int
) -> list[Tensor]:
    with torch.enable_grad():
        x = points if points.requires_grad else points.detach().requires_grad_()
        values = model(x)
        if values.shape not in ((len(x), unknowns), (len(x),) if unknowns == 1 else None):
            raise ValueError(
                f"The model returns shape {tuple(values.shape)}, not ({len(x)}, {unknowns})."
            )
        values = values.reshape(len(x), unknowns)

        @cache
        def gradient(unknown: int, orders: Orders) -> Tensor:
            y = derivative(unknown, orders)
            if not y.requires_grad:
                return torch.zeros_like(x)
            return torch.autograd.grad(y.sum(), x, create_graph=True, materialize_grads=True)[0]

        def derivative(unknown: int, orders: Orders) -> Tensor:
            if not any(orders):
                return values[:, unknown]
            axis = next(i for i, n in enumerate(orders) if n)
            lower = tuple(n - (i == axis) for i, n in enumerate(orders))
            return gradient(unknown, lower)[:, axis]

        return [
            torch.stack(
                [c * derivative(channel.unknown, orders) for orders, c in channel.operator]
            ).sum(0)
            for channel in channels
        ]
