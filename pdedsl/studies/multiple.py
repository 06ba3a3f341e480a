"""`solve_all`: the distinct solutions of a problem."""

from contextlib import suppress
from itertools import chain, islice
from typing import Any, get_args

import numpy as np

from pdedsl.budget import Budget
from pdedsl.compiler.compile import compile_problem
from pdedsl.field import outputs, sample_points
from pdedsl.grid.deflation import SEARCH_LEVEL, is_stable, search
from pdedsl.grid.engine import Grid, NoSolutionError
from pdedsl.grid.layout import why_no_grid
from pdedsl.grid.newton import SpentError
from pdedsl.grid.refine import refine
from pdedsl.language.problem import Problem
from pdedsl.report import Branch, Method
from pdedsl.request import Request
from pdedsl.results.solution import Solution
from pdedsl.solver import compile_for
from pdedsl.studies.branches import bracket
from pdedsl.studies.difference import Difference

DELAYS = (0.25, 0.5, 0.75)  # shares of the time span
SHARP = 1e-4  # steady states are refined at least this far, so that false ones drop out


def solve_all(
    problem: Problem,
    tol: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    method: Method | None = None,
    **options: Any,
) -> list[Solution]:
    """The distinct solutions that were found, from the largest mean to the smallest.

    The search runs on the grid where it can. With `method="pinn"`, or on other domains, it
    gives the maximal and the minimal branch. Other options are those of `solve`.
    """
    asked = Request.of(problem, tol=tol, seconds=seconds, seed=seed, method=method)
    budget = Budget(asked.seconds, None)
    on_grid = method != "pinn" and not why_no_grid(problem.form)
    found: list[Solution] = []
    if on_grid and not problem.time:
        _steady(problem, asked, budget, found)
    else:
        share = seconds and seconds / (2 if on_grid else 1)
        both = bracket(
            problem,
            share,
            tol=tol,
            seed=seed,
            method="grid" if on_grid else method or "pinn",
            **options,
        )
        found = [both.maximal, both.minimal][: 1 + (both.unique is False)]
        if on_grid and both.unique is False:
            _delayed(problem, asked.tol, budget, found)
    compiled = found[0].compiled if found else compile_problem(problem)
    return sorted(
        found, key=lambda s: -outputs(compiled, s.field, sample_points(compiled))[0].mean()
    )


def _add(found: list[Solution], new: Solution) -> None:
    def is_apart(old: Solution) -> bool:
        error = min(old.error_estimate + new.error_estimate, 0.1) + new.report.tol
        return Difference(old, new).distance > 2 * error

    if all(map(is_apart, found)):
        found.append(new)


def _steady(problem: Problem, asked: Request, budget: Budget, found: list[Solution]) -> None:
    grid, tables = Grid(compile_problem(problem), budget), []
    for branch in get_args(Branch)[: 1 + grid.compiled.one_sided]:
        with suppress(NoSolutionError):
            tables += [
                level.table
                for level in islice(Grid(compile_for(problem, branch), budget).levels(), 1)
            ]
    with suppress(SpentError):
        for table in chain(tables, search(grid, tables, np.random.default_rng(asked.seed))):
            with suppress(NoSolutionError):
                field, report = refine(
                    grid, min(asked.tol, SHARP), table, first=SEARCH_LEVEL[grid.dimension]
                )
                if report.estimate <= asked.tol:
                    changes = {"tol": asked.tol, "stable": is_stable(grid, field)}
                    _add(found, Solution(problem, field, report.model_copy(update=changes)))


def _delayed(problem: Problem, tol: float, budget: Budget, found: list[Solution]) -> None:
    """Follow one extreme branch for a while, and then the other. Each such path is a solution."""
    assert problem.form.span is not None
    start, end = problem.form.span
    sizes = [np.abs(outputs(s.compiled, s.field, sample_points(s.compiled))).mean() for s in found]
    lively = compile_problem(problem, "lower" if sizes[0] >= sizes[1] else "upper")
    for share in DELAYS:
        if budget.spent:
            return
        grid = Grid(lively, budget, delay=start + share * (end - start))
        _add(found, Solution(problem, *refine(grid, tol)))
