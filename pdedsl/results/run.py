"""A run's folder: its checkpoints, going on from one, and the solution at the end."""

import json
from hashlib import sha256
from pathlib import Path
from time import perf_counter

from pdedsl import ranks
from pdedsl.budget import Budget
from pdedsl.devices import on_host
from pdedsl.errors import ProblemError, StorageError
from pdedsl.language.problem import Problem
from pdedsl.pinn.checkpoint import capture, restore
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.schema import TrainingRecord
from pdedsl.pinn.trainer import State
from pdedsl.referee import Findings, Reference
from pdedsl.request import Request
from pdedsl.results import files, storage
from pdedsl.results.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from pdedsl.results.problems import problem_to_json
from pdedsl.results.solution import Solution, load

PERIOD = 3.0  # seconds from one checkpoint to the next step that writes one


def _fingerprint(problem: Problem) -> str:
    return sha256(json.dumps(problem_to_json(problem) | {"tol": None}).encode()).hexdigest()


class Run:
    """With no folder, nothing is written."""

    def __init__(self, folder: Path | None, problem: Problem, asked: Request, resume: bool) -> None:
        self.folder, self.asked, self.resume = folder, asked, resume
        self.stored: Checkpoint | None = None
        if folder is None:
            if resume:
                raise ProblemError("There is no run to resume.", "Name its folder with out.")
            return
        self.fingerprint, self.path = _fingerprint(problem), folder / files.CHECKPOINT
        if resume and self.path.exists():
            self.stored = self._read()
        ranks.first(0)  # no rank may write before all have looked

    def finished(self) -> Solution | None:
        """The stored solution, if a resumed run has nothing left to do."""
        if not (
            self.resume and self.folder and not self.stored and (self.folder / files.INDEX).exists()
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
        if self.stored:
            state = restore(TrainingRecord(**self.stored.engine), plan)
            found = self.stored.estimator
            findings = Findings(
                [
                    Reference(r["points"], r["values"].numpy(), r["floors"].numpy(), r["error"])
                    for r in found["references"]
                ],
                found["fitted"],
                found["tries"],
                found["reason"],
            )
            budget.steps = self.stored.steps
            if self.asked.steps is None and self.asked.seconds is None:
                self.asked = self.asked.model_copy(update={"steps": self.stored.request["steps"]})
                budget.limit = self.asked.steps or budget.limit
        self.live, self.budget, self.due = (state, findings, plan), budget, 0.0
        return state, findings

    def keep(self) -> None:
        if self.folder is None or ranks.rank() or perf_counter() < self.due:
            return
        state, found, plan = self.live
        references = [
            {
                "points": r.points,
                "values": on_host(r.values),
                "floors": on_host(r.floors),
                "error": r.error,
            }
            for r in found.references
        ]
        checkpoint = Checkpoint(
            problem=self.fingerprint,
            request=self.asked.model_dump(mode="json"),
            steps=self.budget.steps,
            engine=capture(state, plan).model_dump(),
            estimator={
                "references": references,
                "fitted": found.fitted,
                "tries": found.tries,
                "reason": found.obstacle,
            },
        )
        write_checkpoint(self.path, checkpoint)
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

    def _read(self) -> Checkpoint:
        stored, now = read_checkpoint(self.path), self.asked.model_dump(mode="json")
        pairs = {
            name: (stored.request[name], now[name])
            for name in ("seed", "method", "branch", "settings")
        }
        self._require_same({"problem": (stored.problem, self.fingerprint), **pairs})
        return stored

    def _require_same(self, pairs: dict[str, tuple[object, object]]) -> None:
        for name in (name for name, (before, now) in pairs.items() if before != now):
            raise ProblemError(
                f"The run in {self.folder} cannot be resumed: its {name} has changed.",
                "Undo the change, or solve into another folder.",
            )
