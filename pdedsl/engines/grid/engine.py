"""The grid as an `Engine`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from math import inf

import numpy as np
from torch import Tensor

from pdedsl.analysis.fields import Field, distance, outputs
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.engines.grid.function import GridFunction
from pdedsl.engines.grid.hierarchy import Grids
from pdedsl.engines.grid.mesh import Mesh1D
from pdedsl.engines.grid.steady_states import is_stable, search
from pdedsl.engines.grid.tuning import TUNING
from pdedsl.engines.interface import (
    ClassicalEngine,
    NoReferenceError,
    Reference,
    Result,
    Task,
    Tree,
)
from pdedsl.ir.system import System
from pdedsl.language.domains import Box
from pdedsl.numerics.refinement import Level, Refinement
from pdedsl.numerics.work import SpentError, Work
from pdedsl.runtime.report import AIM, Progress, Reason, Report


class GridEngine(ClassicalEngine):
    name = "grid"

    def unsupported(self, system: System) -> str | None:
        v, domain = system.variables, system.window and system.window.domain
        if domain and not isinstance(domain, Box):
            return f"The grid engine cannot take the domain {domain}, which is no Box or Space."
        if v.dimension > 3:
            return f"The grid engine cannot take {v.dimension} dimensions, which are more than 3."
        if v.family or v.fitted:
            return "The grid engine cannot take Span and Fit parameters."
        return None

    def solve(self, task: Task) -> Result:
        """Of all settings, the grid heeds only the last k of a plain residual."""
        schedule, compiled = task.settings.schedule, task.compiled
        k = schedule.k[-1] if schedule.k and schedule.residual == "plain" else None
        grids = Grids(compiled, Work(task.budget), k=k)
        result = _refine(grids, task)
        if k is None:
            return result
        # The estimate is always against the inclusion itself, so the bias of k counts.
        limit = _refine(Grids(compiled, Work(task.budget)), replace(task, watcher=None))
        values = [outputs(compiled, r.field) for r in (result, limit)]
        bias = distance(values[0], values[1], grids.analysis.floors)
        return result.reporting(estimate=bias + limit.report.estimate, reason="schedule")

    def reference(self, task: Task, work: float = inf) -> Reference:
        return _reference(_levels(Grids(task.compiled, Work(task.budget)), task), task, work)

    def steady_states(self, task: Task, other_side: CompiledProblem | None) -> Iterator[Result]:
        extremes: list[Field] = []
        for compiled in filter(None, [task.compiled, other_side]):
            levels = Refinement(Grids(compiled, Work(task.budget)))
            extremes += [level.field for level in islice(levels, 1)]
        grids = Grids(task.compiled, Work(task.budget))
        first = TUNING.search_levels[grids.dimension]
        sharp = replace(task, tol=min(task.tol, TUNING.search_tol))
        with suppress(SpentError):
            for start in chain(extremes, search(grids, extremes, np.random.default_rng(task.seed))):
                result = _refine(grids, replace(sharp, start=start), first)
                if result.report.estimate <= task.tol:
                    yield result.reporting(tol=task.tol, stable=is_stable(grids, result.field))

    def delayed(self, task: Task, time: float) -> Result:
        return _refine(Grids(task.compiled, Work(task.budget), delay=time), task)

    def store(self, field: Field) -> tuple[Tree, dict[str, Tensor]]:
        assert isinstance(field, GridFunction)
        axes = [{"nodes": axis.nodes.tolist(), "breaks": axis.breaks} for axis in field.axes]
        return {"axes": axes}, field.state_dict()

    def restore(self, data: Tree, tensors: dict[str, Tensor], system: System) -> Field:
        axes = [
            Mesh1D(np.array(axis["nodes"]), n in system.periodic, tuple(axis["breaks"]))
            for n, axis in enumerate(data["axes"])
        ]
        return GridFunction(axes, tensors["times"], tensors["values"])


def _levels(grids: Grids, task: Task, first: int = 0) -> Refinement:
    return Refinement(grids, None if grids.system.span else task.start, first)


def _reference(levels: Refinement, task: Task, allowance: float = inf) -> Reference:
    levels.hierarchy.work.budget = task.budget
    levels.hierarchy.work.allowance = allowance
    level, report = _run_levels(levels, replace(task, tol=task.tol / AIM))
    if level is None or level.change == inf:
        raise NoReferenceError(levels.failure or "The grid engine had too little time.")
    if report.reason == "interrupted":
        raise KeyboardInterrupt
    error = level.estimate if level.estimate < inf else level.change
    floors = levels.hierarchy.analysis.floors
    return Reference(Result(level.field, report), error, floors, partial(_reference, levels))


def _refine(grids: Grids, task: Task, first: int = 0) -> Result:
    level, report = _run_levels(_levels(grids, task, first), task)
    return Result(level.field if level else grids.starting_values(), report)


def _run_levels(levels: Refinement, task: Task) -> tuple[Level | None, Report]:
    """The last level on the way to the tolerance."""
    budget, history, level = task.budget, [], levels.last
    reason: Reason = "tolerance"
    try:
        for level in levels:
            progress = Progress(
                step=budget.steps,
                seconds=budget.elapsed,
                stage=level.index,
                estimate=level.estimate,
            )
            history.append(progress)
            if task.watcher:
                task.watcher(progress)
            if level.estimate <= AIM * task.tol:
                break
        else:
            reason = levels.reason
    except KeyboardInterrupt:
        if level is None:
            raise
        reason = "interrupted"
    basis = "No mesh was solved, so the values are only those to start from."
    if level:
        basis = f"The estimate compares the last meshes. The finest has {level.field}."
    return level, Report(
        method="grid", tol=task.tol, estimate=level.estimate if level else inf, reason=reason,
        steps=budget.steps, seconds=budget.elapsed, history=tuple(history),
        basis=f"{levels.failure} {basis}".strip(),
    )  # fmt: skip
