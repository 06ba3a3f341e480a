"""`solve`: compile, plan, train, and wrap the result."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pdedsl.budget import Budget
from pdedsl.compiler.compile import compile_problem
from pdedsl.errors import ProblemError
from pdedsl.language.problem import Problem
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.settings import Settings
from pdedsl.pinn.trainer import Trainer
from pdedsl.report import Branch, Watcher
from pdedsl.results import storage
from pdedsl.results.problems import problem_to_json
from pdedsl.results.solution import Solution

TOLERANCE = 1e-3

Method = Literal["pinn"]


class _Request(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    tol: Annotated[float, Field(gt=0, lt=1)] | None
    seconds: Annotated[float, Field(gt=0)] | None
    steps: Annotated[int, Field(gt=0)] | None
    seed: Annotated[int, Field(ge=0)]
    method: Method
    branch: Branch
    settings: Settings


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
    overwrite: bool = False,
    progress: Watcher | None = None,
) -> Solution:
    """Solve until the estimated relative L2 error is `tol`, progress stalls or the budget ends.

    `tol` defaults to the problem's own, or else 1e-3. `seconds` bounds the whole call.
    The solution is saved in the folder `out`. `progress` is called after each step.
    """
    try:
        asked = _Request(
            tol=tol, seconds=seconds, steps=steps, seed=seed, method=method, branch=branch,
            settings=settings or Settings(),
        )  # fmt: skip
    except ValidationError as error:
        fault = error.errors()[0]
        raise ProblemError(f"{fault['loc'][0]} is {fault['input']!r}. {fault['msg']}.") from None
    budget = Budget(asked.seconds, asked.steps)
    with torch.inference_mode(False), torch.enable_grad():
        plan = prepare(problem, branch, device, asked.settings)
        if out is not None:
            problem_to_json(problem)
            storage.claim(Path(out), overwrite)
        trainer = Trainer(plan, budget, asked.tol or problem.tol or TOLERANCE, asked.seed, progress)
        solution = Solution(problem, *trainer.train())
    if out is not None:
        solution.save(out, overwrite)
    return solution


def prepare(
    problem: Problem,
    branch: Branch = "maximal",
    device: str | torch.device = "auto",
    settings: Settings | None = None,
) -> Plan:
    """All that comes before the first step."""
    compiled = compile_problem(problem, "lower" if branch == "maximal" else "upper")
    return Plan(compiled, settings or Settings(), _device(device))


def _device(name: str | torch.device) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    present = ["cpu", *(f"cuda:{n}" for n in range(torch.cuda.device_count()))]
    if str(name) not in present and not (str(name) == "cuda" and len(present) > 1):
        raise ProblemError(f"There is no device {name!r}.", f"Choose auto or one of {present}.")
    return torch.device(name)
