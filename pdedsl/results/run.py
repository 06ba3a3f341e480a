"""A run's folder: its checkpoints, going on from one, and the solution at the end."""

import json
from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any

import safetensors.torch

from pdedsl import ranks
from pdedsl.budget import Budget
from pdedsl.errors import ProblemError, StorageError
from pdedsl.language.problem import Problem
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.trainer import State
from pdedsl.referee import Findings
from pdedsl.request import Request
from pdedsl.results import storage
from pdedsl.results.frozen import Freezer, Thawer
from pdedsl.results.problems import problem_to_json
from pdedsl.results.solution import Solution, load

FORMAT = 2  # format 1 reads as it is: it lacks only the Tucker network and a Part's lean
PERIOD = 3.0  # seconds from one checkpoint to the next step that writes one


def _fingerprint(problem: Problem) -> str:
    return sha256(json.dumps(problem_to_json(problem) | {"tol": None}).encode()).hexdigest()


class Run:
    """With no folder, nothing is written."""

    def __init__(self, folder: Path | None, problem: Problem, asked: Request, resume: bool) -> None:
        self.folder, self.asked, self.resume = folder, asked, resume
        self.stored: tuple[dict[str, Any], dict[str, Any]] | None = None
        if folder is None:
            if resume:
                raise ProblemError("There is no run to resume.", "Name its folder with out.")
            return
        self.fingerprint, self.path = _fingerprint(problem), folder / storage.CHECKPOINT
        if resume and self.path.exists():
            self.stored = self._read()
        ranks.first(0)  # no rank may write before all have looked

    def finished(self) -> Solution | None:
        """The stored solution, if a resumed run has nothing left to do."""
        if not (
            self.resume
            and self.folder
            and not self.stored
            and (self.folder / storage.INDEX).exists()
        ):
            return None
        solution = load(self.folder)
        report, asked = solution.report, self.asked
        self._require_same({
            "problem": (_fingerprint(solution.problem), self.fingerprint),
            "method": (report.method, asked.method),
            "branch": (report.branch or asked.branch, asked.branch),
        })  # fmt: skip
        return solution if report.estimate <= asked.tol or report.steps == asked.steps else None

    def begin(
        self, plan: Plan, budget: Budget, state: State, findings: Findings
    ) -> tuple[State, Findings]:
        """These, or those of the checkpoint. From now on `keep` saves them."""
        regions = [block.region for block in plan.blocks if not isinstance(block.region, str)]
        self.shared = [plan, plan.like, plan.form.geometry, *plan.blocks, *regions]
        if self.stored:
            header, tensors = self.stored
            state, findings = Thawer(self.shared, tensors, plan.like)(header["state"])
            budget.steps = header["steps"]
            if self.asked.steps is None and self.asked.seconds is None:
                self.asked = self.asked.model_copy(update={"steps": header["request"]["steps"]})
                budget.limit = self.asked.steps or budget.limit
        self.live, self.budget, self.due = (state, findings), budget, 0.0
        return state, findings

    def keep(self) -> None:
        if self.folder is None or ranks.rank() or perf_counter() < self.due:
            return
        freezer = Freezer(self.shared)
        header = {
            "format": FORMAT,
            "problem": self.fingerprint,
            "request": self.asked.model_dump(mode="json"),
            "steps": self.budget.steps,
            "state": freezer(self.live),
        }
        storage.replace(
            self.path, safetensors.torch.save(freezer.tensors, {"run": json.dumps(header)})
        )
        self.due = perf_counter() + PERIOD

    def finish(self, solution: Solution) -> Solution:
        """A run that fell short keeps its checkpoint, so that it can go on with a larger budget."""
        if self.folder and not ranks.rank():
            try:
                storage.write(self.folder, solution.problem, solution.field, solution.report)
            except StorageError as error:
                error.solution = solution
                raise
            if solution.converged or solution.report.method == "grid":
                self.path.unlink(missing_ok=True)
        return solution

    def _read(self) -> tuple[dict[str, Any], dict[str, Any]]:
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                header = json.loads(file.metadata()["run"])
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            version, before = header["format"], header["request"]
        except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
            raise StorageError(f"{self.path} is truncated or damaged: {error}") from error
        if version not in range(1, FORMAT + 1):
            raise StorageError(f"{self.path} is in format {version}, not {FORMAT}. Upgrade pdedsl.")
        now = self.asked.model_dump(mode="json")
        pairs = {
            name: (before[name], now[name]) for name in ("seed", "method", "branch", "settings")
        }
        self._require_same({"problem": (header["problem"], self.fingerprint), **pairs})
        return header, tensors

    def _require_same(self, pairs: dict[str, tuple[object, object]]) -> None:
        for name in (name for name, (before, now) in pairs.items() if before != now):
            raise ProblemError(
                f"The run in {self.folder} cannot be resumed: its {name} has changed.",
                "Undo the change, or solve into another folder.",
            )
