"""Call numpy for a function that is piecewise constant, in a way that torch.func can follow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(function: Callable[..., np.ndarray], *columns: Tensor) -> Tensor:
        found = function(*(x.cpu().double().numpy() for x in columns))
        return torch.from_numpy(found).to(columns[0].device)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(info: Any, dims: Any, function: Any, *columns: Tensor) -> tuple[Tensor, int]:
        pairs = zip(columns, dims[1:], strict=True)
        batched = [x[None] if dim is None else x.movedim(dim, 0) for x, dim in pairs]
        return _Lookup.apply(function, *batched), 0


def look_up(function: Callable[..., np.ndarray], *columns: Tensor) -> Tensor:
    """The function takes arrays of one shape, and its result begins with that shape."""
    return _Lookup.apply(function, *torch.broadcast_tensors(*(x.detach() for x in columns)))
