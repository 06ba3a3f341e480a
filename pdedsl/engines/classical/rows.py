"""The rows of a patch as functions of its arguments, with their slopes."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdedsl.arrays import Array
from pdedsl.compiler.regularization import Regularization
from pdedsl.engines.classical.patches import Patch

Evaluated = tuple[Array, Callable[[], Array]]
"""Values (rows, points), and a way to the slopes (rows, arguments, points)."""

Evaluate = Callable[[Array, Regularization[Tensor]], Evaluated]


class Rows:
    """Affine rows keep their slopes, and so cost no call of torch at each Newton step."""

    def __init__(self, patch: Patch) -> None:
        self.patch = patch
        self._affine: tuple[Array, Array] | None = None

    def at(self, time: float | None) -> Evaluate:
        block = self.patch.block
        if not block.is_affine:
            return partial(self._by_autograd, block.program.partial(*self.patch.inputs(time)))
        if self._affine is None or block.moves:
            count = len(block.channels) + sum(d is not None for d in self.patch.divergences)
            program = block.program.partial(*self.patch.inputs(time))
            zeros = np.zeros((count, self.patch.points))
            offsets, find_slopes = self._by_autograd(program, zeros, Regularization())
            self._affine = offsets, self._affine[1] if self._affine else find_slopes()
        offsets, slopes = self._affine
        return lambda arguments, _: (offsets + (slopes * arguments).sum(1), lambda: slopes)

    @torch.enable_grad()
    def _by_autograd(
        self,
        program: Callable[..., list[Tensor]],
        arguments: Array,
        regularization: Regularization[Tensor],
    ) -> Evaluated:
        patch, count = self.patch, len(self.patch.block.channels)
        leaves = [x.requires_grad_() for x in torch.from_numpy(arguments)]
        own, zero = iter(leaves[count:]), leaves[0].new_zeros(())
        divergences = [zero if d is None else next(own) for d in patch.divergences]
        outputs = program(*leaves[:count], *divergences, *regularization.inputs)
        rows = [outputs[row] for row in patch.rows]

        def slopes() -> Array:
            table = np.zeros((len(rows), *arguments.shape))
            for own, row in zip(table, rows, strict=True):
                found = torch.autograd.grad(
                    row, leaves, torch.ones_like(row), True, allow_unused=True
                )
                for n, slope in enumerate(found):
                    own[n] = 0 if slope is None else slope.numpy()
            return table

        return np.array([row.detach().numpy() for row in rows]), slopes
