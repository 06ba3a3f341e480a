"""Steps on fresh batches. A GPU replays them as a CUDA graph, which spares Python's overhead."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from pdedsl import ranks
from pdedsl.pinn.objective import Objective
from pdedsl.scaling.places import Batch

WARM_UP = 2  # steps in which libraries and caches get set up

Step = Callable[..., Sequence[Tensor]]


class Replay:
    """Runs one kind of step on one objective.

    A replay skips all Python. So whatever varies must come as a tensor, and whatever the step
    changes must be changed in place, or be returned.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective, self.calls = objective, 0
        self.shapes: list[torch.Size] = []
        self.graph: torch.cuda.CUDAGraph | None = None
        weight = next(objective.network.parameters())
        self.possible = (
            weight.is_cuda
            and ranks.count() == 1
            and not any(part.block and part.block.program.needs_host for part in objective.parts)
        )

    def __call__(self, step: Step, *state: Tensor) -> Sequence[Tensor]:
        """step(bound, *state), where `bound` is the objective on fresh batches."""
        batches = self.objective.draw()
        inputs = _tensors(batches, state)
        if (shapes := [x.shape for x in inputs]) != self.shapes:
            self.shapes, self.calls, self.graph = shapes, 0, None
        self.calls += 1
        if not self.possible or self.calls <= WARM_UP:
            return step(self.objective.on(batches), *state)
        with torch.cuda.device(inputs[0].device):
            self.graph = self.graph or self._record(step, batches, state)
            for recorded, fresh in zip(self.inputs, inputs, strict=True):
                recorded.copy_(fresh)
            self.graph.replay()
        return [x.clone() for x in self.outputs]

    def _record(
        self, step: Step, batches: list[Batch], state: Sequence[Tensor]
    ) -> torch.cuda.CUDAGraph:
        batches, state = [batch.map(torch.clone) for batch in batches], [*map(torch.clone, state)]
        self.inputs, graph = _tensors(batches, state), torch.cuda.CUDAGraph()
        stream = _stream(self.inputs[0].device)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            self.outputs = step(self.objective.on(batches), *state)
        return graph


def _tensors(batches: Sequence[Batch], state: Sequence[Tensor]) -> list[Tensor]:
    return [*(x for b in batches for x in (*b.coordinates, *b.given, b.weight)), *state]


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One for each device, as cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)
