"""Run the grid engine to a tolerance, and report on it."""

from pdedsl.errors import ProblemError
from pdedsl.field import Field
from pdedsl.grid.engine import Grid
from pdedsl.grid.table import Table
from pdedsl.report import AIM, Progress, Reason, Report, Watcher


def refine(
    grid: Grid,
    tol: float,
    start: Field | None = None,
    watcher: Watcher | None = None,
    first: int = 0,
) -> tuple[Table, Report]:
    budget, history, level = grid.newton.budget, [], None
    grid.newton.must_finish = True
    reason: Reason = "tolerance"
    try:
        for level in grid.levels(None if grid.form.span else start, first):
            history.append(
                Progress(
                    step=budget.steps,
                    seconds=budget.elapsed,
                    stage=level.index,
                    estimate=level.estimate,
                )
            )
            if watcher:
                watcher(history[-1])
            if level.estimate <= AIM * tol:
                break
        else:
            reason = grid.reason
    except KeyboardInterrupt:
        if level is None:
            raise
        reason = "interrupted"
    if level is None:
        raise ProblemError("The coarsest mesh is already too large.", 'Use method="pinn".')
    return level.table, Report(
        method="grid", tol=tol, estimate=level.estimate, reason=reason, steps=budget.steps,
        seconds=budget.elapsed, history=tuple(history),
        basis=f"The estimate compares the last meshes. The finest has {level.table}.",
    )  # fmt: skip
