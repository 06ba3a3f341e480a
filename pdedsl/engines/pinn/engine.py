"""The network as an `Engine`."""

from typing import Annotated

import numpy as np
import pydantic
import torch
from torch import Tensor

from pdedsl.analysis.fields import Field
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.engines.interface import Engine, Result, Task, Tree
from pdedsl.engines.pinn.checkpoint import restore
from pdedsl.engines.pinn.field import Networks
from pdedsl.engines.pinn.networks import Blueprint, Network
from pdedsl.engines.pinn.plan import Plan
from pdedsl.engines.pinn.schema import Record, TrainingRecord
from pdedsl.engines.pinn.state import State
from pdedsl.engines.pinn.trainer import Trainer
from pdedsl.engines.settings import MOST_WINDOWS, Settings
from pdedsl.ir.system import System


class _Stored(Record):
    networks: Annotated[list[Blueprint], pydantic.Field(min_length=1, max_length=MOST_WINDOWS)]
    joints: list[float]


class NetworkEngine(Engine):
    name = "pinn"

    def unsupported(self, system: System) -> str | None:
        return None

    def solve(self, task: Task) -> Result:
        plan = Plan(task.compiled, task.settings, task.device)
        if stored := task.checkpoints and task.checkpoints.stored:
            state = restore(TrainingRecord(**stored), plan)
        else:
            state = State(np.random.default_rng(task.seed))
        return Result(*Trainer(task, plan, state).train())

    def defaults(self, compiled: CompiledProblem, device: torch.device) -> str:
        """What it would choose for this problem, as a table."""
        return str(Plan(compiled, Settings(), device))

    def store(self, field: Field) -> tuple[Tree, dict[str, Tensor]]:
        assert isinstance(field, Networks)
        stored = _Stored(networks=[n.blueprint for n in field.slabs], joints=list(field.joints))
        tensors = {name: x.cpu().contiguous().clone() for name, x in field.state_dict().items()}
        return stored.model_dump(mode="json"), tensors

    def restore(self, data: Tree, tensors: dict[str, Tensor], system: System) -> Field:
        stored = _Stored(**data)
        empty = torch.device("meta")  # the file's own tensors take their place
        field = Networks([Network.of(b, empty) for b in stored.networks], stored.joints)
        field.load_state_dict(tensors, assign=True)
        return field
