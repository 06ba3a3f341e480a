"""`solve`: compile, run an engine, and wrap the result."""

from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from pdedsl import ranks
from pdedsl.budget import Budget
from pdedsl.compiler.compile import CompiledProblem, compile_problem
from pdedsl.devices import choose_device, full_precision
from pdedsl.errors import ProblemError
from pdedsl.field import Field, distance, outputs
from pdedsl.grid.engine import Grid
from pdedsl.grid.refine import refine
from pdedsl.language.problem import Problem
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.settings import Settings
from pdedsl.pinn.trainer import State, Trainer
from pdedsl.progress import watching
from pdedsl.referee import Findings, Referee, share
from pdedsl.report import Branch, Method, Report, Watcher
from pdedsl.request import Request
from pdedsl.results.files import claim
from pdedsl.results.run import Run
from pdedsl.results.solution import Solution


def solve(
    problem: Problem,
    tol: float | None = None,
    seconds: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    method: Method = "pinn",
    branch: Branch = "maximal",
    device: str | torch.device = "auto",
    out: str | PathLike[str] | None = None,
    *,
    settings: Settings | None = None,
    start: Solution | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Watcher | bool = False,
) -> Solution:
    """Solve until the estimated relative L2 error is `tol`, progress stalls or the budget ends.

    `tol` defaults to the problem's own, or else 1e-3. `seconds` bounds the whole call.
    Checkpoints and the solution go into the folder `out`, and `resume` goes on from there.
    `start` is an earlier solution to begin with. `progress=True` shows progress, and a function
    there is called after each step.
    """
    ranks.join()
    asked = Request.of(
        problem,
        tol=tol,
        seconds=seconds,
        steps=steps,
        seed=seed,
        method=method,
        branch=branch,
        settings=settings,
    )
    budget = Budget(asked.seconds, asked.steps)
    quiet = nullcontext(progress if callable(progress) else None)
    shown = watching() if progress is True and not ranks.rank() else quiet
    chosen_device = choose_device(device if asked.method == "pinn" else "cpu")
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        full_precision(chosen_device),
        shown as watcher,
    ):
        compiled = compile_for(problem, asked.branch)
        earlier = None if start is None else _field_of(start, compiled)
        engine: Grid | Plan
        if asked.method == "grid":
            engine = Grid(compiled, budget, k=_plain_k(asked.settings))
        else:
            engine = Plan(compiled, asked.settings, chosen_device, earlier)
        folder = None if out is None else Path(out)
        with claim(folder, overwrite or resume) if folder and not ranks.rank() else nullcontext():
            run = Run(folder, problem, asked, resume)
            if finished := run.finished():
                return finished
            if isinstance(engine, Grid):
                field, report = _on_grid(engine, asked.tol, earlier, watcher)
            else:
                field, report = _train(problem, engine, budget, run, watcher)
            chosen = (
                asked.branch if compiled.one_sided and not (start and not problem.time) else None
            )
            return run.finish(
                Solution(problem, field, report.model_copy(update={"branch": chosen}))
            )


def _plain_k(settings: Settings) -> float | None:
    """Of all settings, the grid heeds only the last k of a plain residual."""
    schedule = settings.schedule
    return schedule.k[-1] if schedule.k and schedule.residual == "plain" else None


def _on_grid(
    grid: Grid, tol: float, start: Field | None, watcher: Watcher | None
) -> tuple[Field, Report]:
    table, report = refine(grid, tol, start, watcher)
    if not grid.k:
        return table, report
    # The estimate is always against the inclusion itself, so the bias of k counts.
    true, known = refine(Grid(grid.compiled, grid.newton.budget), tol, start)
    biased, unbiased = (outputs(grid.compiled, field, grid.points) for field in (table, true))
    estimate = distance(biased, unbiased, grid.floors) + known.estimate
    return table, report.model_copy(update={"estimate": estimate, "reason": "schedule"})


def compile_for(problem: Problem, branch: Branch) -> CompiledProblem:
    return compile_problem(problem, "upper" if branch == "minimal" else "lower")


def _field_of(start: Solution, compiled: CompiledProblem) -> Field:
    theirs = start.compiled if isinstance(start, Solution) else None
    names = compiled.unknowns, compiled.coordinates
    if not theirs or (theirs.unknowns, theirs.coordinates) != names:
        raise ProblemError(
            f"start is no solution for {', '.join(names[0])} in {', '.join(names[1])}.",
            "Give a solution with the same unknowns and coordinates.",
        )
    return start.field


def _train(
    problem: Problem, plan: Plan, budget: Budget, run: Run, watcher: Watcher | None
) -> tuple[Field, Report]:
    state, findings = run.begin(
        plan, budget, State(np.random.default_rng(run.asked.seed)), Findings()
    )
    referee = Referee(problem, plan.compiled, run.asked.tol, budget, findings, not plan.earlier)
    budget.reserve = 0.3 + (share(min(budget.seconds, 100)) if not state.stage else 0)
    field, report = Trainer(plan, state, budget, run.asked.tol, referee, watcher, run.keep).train()
    basis = f"The estimate rests on the residual alone. {findings.obstacle}".strip()
    if check := referee.check(field):
        basis = f"The grid engine's solution is {check[0]:.1e} away, and good to {check[1]:.1e}."
    if report.guided:
        basis += " Training was guided by that solution, which is therefore no independent check."
    return field, report.model_copy(update={"basis": basis})
