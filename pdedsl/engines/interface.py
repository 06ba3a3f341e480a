"""What every engine is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor

from pdedsl.analysis.fields import Field
from pdedsl.arrays import Array
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.engines.settings import Settings
from pdedsl.errors import ProblemError
from pdedsl.ir.system import System
from pdedsl.runtime.budget import Budget
from pdedsl.runtime.devices import HOST
from pdedsl.runtime.report import EngineName, Report, Watcher

Tree = dict[str, Any]


class NoReferenceError(ProblemError):
    """A classical engine has solved fewer than two meshes."""


@dataclass
class OwnEstimate:
    """An engine's estimate of a field's error. `measure` takes time, and runs only if need be.

    It gives None if it cannot resolve the problem. `bias` is that of a finite k.
    """

    measure: Callable[[], float | None]
    bias: float

    @cached_property
    def error(self) -> float | None:
        return self.measure()

    @property
    def total(self) -> float:
        return inf if self.error is None else self.error + self.bias


class Check(Protocol):
    """An independent check of an engine's solutions, while it works."""

    def estimate(self, field: Field, own: OwnEstimate) -> float:
        """The field's error, given the engine's own estimate of it."""

    def bound(self, field: Field) -> float:
        """An error that the field is known not to exceed. This is quick."""


class Checkpoints(Protocol):
    """Where an engine can keep its state, as a tree with tensors among the leaves."""

    @property
    def stored(self) -> Tree | None:
        """The state to go on from."""

    def offer(self, state: Callable[[], Tree]) -> None:
        """The state could be saved now."""


@dataclass(frozen=True)
class Task:
    """`start` is a solution to begin with, and `watcher` hears the progress."""

    compiled: CompiledProblem
    tol: float
    budget: Budget
    settings: Settings = field(default_factory=Settings)
    seed: int = 0
    device: torch.device = HOST
    start: Field | None = None
    watcher: Watcher | None = None
    check: Check | None = None
    checkpoints: Checkpoints | None = None


@dataclass(frozen=True)
class Result:
    field: Field
    report: Report

    def reporting(self, **changes: Any) -> "Result":
        return Result(self.field, self.report.model_copy(update=changes))


@dataclass(frozen=True)
class Reference:
    """A classical solution, and the `floors` of the norms in its error.

    `error` is the estimate, or with only two meshes the distance between them.
    `refine` goes on from its meshes, to the tolerance and within the budget of another task,
    and up to a total of work.
    """

    result: Result
    error: float
    floors: Array
    refine: Callable[[Task, float], "Reference"]


class Engine(ABC):
    name: ClassVar[EngineName]

    @abstractmethod
    def unsupported(self, system: System) -> str | None:
        """Why this engine cannot take the system, as a sentence. None if it can."""

    @abstractmethod
    def solve(self, task: Task) -> Result:
        """Until the estimate meets `tol`, progress stalls or the budget ends."""

    @abstractmethod
    def store(self, field: Field) -> tuple[Tree, dict[str, Tensor]]:
        """One of this engine's fields as JSON data and tensors."""

    @abstractmethod
    def restore(self, data: Tree, tensors: dict[str, Tensor], system: System) -> Field:
        """The field that `store` was given."""


class ClassicalEngine(Engine):
    """An engine that refines meshes. It checks the network, and searches for more solutions."""

    @abstractmethod
    def reference(self, task: Task, work: float = inf) -> Reference:
        """The best solution within the budget and this work. It takes two meshes at least."""

    @abstractmethod
    def steady_states(self, task: Task, other_side: CompiledProblem | None) -> Iterator[Result]:
        """All that can be found, with their stability. Some may come more than once."""

    @abstractmethod
    def delayed(self, task: Task, time: float) -> Result:
        """The solution that follows the other extreme branch until this time."""
