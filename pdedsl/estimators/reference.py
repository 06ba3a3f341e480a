"""A network's error, from its distance to the reference solution of a classical engine."""

from dataclasses import dataclass
from functools import cached_property
from math import hypot, inf

import numpy as np
import torch
from torch import Tensor

from pdedsl.analysis.comparison import why_no_comparison
from pdedsl.analysis.fields import Field, distance, outputs, quadrature
from pdedsl.analysis.members import Member
from pdedsl.analysis.sampling import Batch
from pdedsl.compiler.compile import CompiledProblem, compile_problem
from pdedsl.engines.choice import choose_classical
from pdedsl.engines.interface import Reference, Task, Tree
from pdedsl.errors import ProblemError
from pdedsl.language.parameters import Span
from pdedsl.problem import Problem
from pdedsl.runtime.budget import Budget
from pdedsl.runtime.devices import on_host

WORK = 12_000  # about as many milliseconds
MARGIN = 4  # a reference aims this many times below the tolerance
FAR = 0.02  # a steady network this far from the reference may have found another solution
MOST_TRIES = 4  # to find that one


def share(seconds: float) -> float:
    """The part of a budget that a reference may take. Of a short one it needs more."""
    return max(0.15 * seconds, min(0.3 * seconds, 1.0))


@dataclass(frozen=True)
class Samples:
    """A reference solution at some points, with `Span` parameters among their columns."""

    points: Tensor
    weights: Tensor
    values: Tensor
    floors: Tensor
    error: float

    @property
    def batch(self) -> Batch:
        return Batch(list(self.points.unbind(1)), [], self.weights)


@dataclass(frozen=True, order=True)
class Gap:
    """A field's distance from a reference solution, and the error of that."""

    distance: float
    error: float


class ReferenceEstimator:
    """It is the `Check` of a task. `reason` tells why it has no reference."""

    def __init__(self, problem: Problem, task: Task) -> None:
        self.problem = problem
        self.task = task
        self.system = task.compiled.system
        self.samples: list[Samples] = []
        self.reference: Reference | None = None  # the last one, whole; no checkpoint has it
        self.fitted: list[float] | None = None
        self.tries = 0
        self.reason = ""

    def state_dict(self) -> Tree:
        references = [vars(samples) for samples in self.samples]
        return dict(references=references, fitted=self.fitted, tries=self.tries, reason=self.reason)  # noqa: C408

    def load_state_dict(self, state: Tree) -> None:
        self.samples = [Samples(**reference) for reference in state["references"]]
        self.fitted = state["fitted"]
        self.tries = state["tries"]
        self.reason = state["reason"]

    @cached_property
    def follows(self) -> bool:
        """Whether the reference starts from the network, so as to be the same of several states.

        Under comparison a classical engine seeks the extreme state itself.
        """
        return not self.system.span and bool(self.task.start or why_no_comparison(self.system))

    def estimate(self, field: Field, own: float) -> float:
        """`own`, moved into √(d² ± e²) for a distance d from a reference of error e."""
        distance = max((gap.distance for gap in self._gaps(field)), default=inf)
        elsewhere = self.follows and self.tries < MOST_TRIES and distance > FAR
        if self.fitted != field.fitted or elsewhere:
            self._find_references(field)
        gaps = self._gaps(field)
        lo = max((max(g.distance**2 - g.error**2, 0) ** 0.5 for g in gaps), default=0)
        hi = max((hypot(g.distance, g.error) for g in gaps), default=inf)
        return float(np.clip(own, lo, hi))

    def bound(self, field: Field) -> float:
        if self.fitted != field.fitted:
            return inf
        return max((gap.distance + gap.error for gap in self._gaps(field)), default=inf)

    def basis(self, field: Field) -> str:
        """What the field's estimate rests on."""
        if gap := max(self._gaps(field), default=None):
            return (
                f"The grid engine's solution is {gap.distance:.1e} away, "
                f"and good to {gap.error:.1e}."
            )
        return f"The estimate rests on the residual alone. {self.reason}".strip()

    def _gaps(self, field: Field) -> list[Gap]:
        def gap(reference: Samples) -> Gap:
            values = outputs(self.task.compiled, field, reference.batch)
            away = distance(values, reference.values.numpy(), reference.floors.numpy())
            return Gap(away, reference.error)

        return list(map(gap, self.samples))

    def _find_references(self, field: Field) -> None:
        """One, or for a family one each at the middle and at both ends."""
        self.fitted = field.fitted
        self.tries += 1
        budget, family = self.task.budget, self.system.variables.family
        places = (0.5, 0, 1) if family else (0,)
        members = [[lo + place * (hi - lo) for lo, hi in family] for place in places]
        left = budget.seconds_left + budget.reserve - 0.2
        seconds = min(share(budget.seconds), left) / len(members)
        work = min(WORK, 500 + 10 * budget.limit) / len(members) / self.tries
        try:
            self.samples = [self._solve(field, values, seconds, work) for values in members]
        except ProblemError as refusal:
            self.samples = []
            self.reason = str(refusal).splitlines()[0]

    def _solve(self, field: Field, values: list[float], seconds: float, work: float) -> Samples:
        budget = Budget(seconds, None)
        compiled, axis = self._pinned(field, values), self.system.variables.dimension
        engine = choose_classical(compiled.system)
        start = Member(field, axis, values) if self.follows else None
        reference = engine.reference(
            Task(compiled, self.task.tol / MARGIN, budget, start=start), work
        )
        self.reference = reference
        batch = quadrature(compiled)
        points = torch.stack(batch.coordinates, 1)
        columns = points.new_tensor(values).expand(len(points), -1)
        return Samples(
            points=torch.cat([points[:, :axis], columns, points[:, axis:]], 1),
            weights=batch.weight,
            values=on_host(outputs(compiled, reference.result.field, batch)),
            floors=on_host(reference.floors),
            error=reference.error,
        )

    def _pinned(self, field: Field, values: list[float]) -> CompiledProblem:
        """The problem with these values of the `Span` parameters, and with the fitted ones."""
        fitted, compiled = self.system.variables.fitted, self.task.compiled
        if not (values or fitted):
            return compiled
        spans = [p for p, given in self.problem.parameters.items() if isinstance(given, Span)]
        pinned = dict(zip([*spans, *fitted], [*values, *field.fitted], strict=True))
        return compile_problem(self.problem.with_parameters(pinned), compiled.side)
