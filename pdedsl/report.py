"""What a run tells about itself."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict

Branch = Literal["maximal", "minimal"]
Reason = Literal["tolerance", "budget", "stalled", "schedule", "not finite", "interrupted"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")


class Progress(_Record):
    """The state of a run. `k` is that of the first graph, and `estimate` the last stage's."""

    step: int
    seconds: float
    stage: int
    window: int
    k: float | None
    loss: float
    estimate: float


Watcher = Callable[[Progress], None]


class Report(_Record):
    """`history` has the progress at the end of each stage."""

    tol: float
    branch: Branch
    estimate: float
    reason: Reason
    culprit: str | None = None
    steps: int
    seconds: float
    history: tuple[Progress, ...]

    @property
    def converged(self) -> bool:
        return self.estimate <= self.tol

    def __str__(self) -> str:
        head = (
            f"{'Converged' if self.converged else 'Not converged'}: estimated relative error "
            f"{self.estimate:.1e}, tolerance {self.tol:.1e}, {self.steps} steps, {self.seconds:.1f} s."
        )
        advice = {
            "budget": "The budget ran out. Allow more seconds or steps.",
            "schedule": "The schedule ended. Give it more stages, more steps or a larger k.",
            "interrupted": "The run was interrupted. This is the last good state.",
            "stalled": "Training stalled. Check that the problem has exactly one solution, "
            "or raise the tolerance.",
            "not finite": f"{self.culprit or 'A gradient'} is not finite. This is the last good "
            "state. Keep the term defined for every value of the unknowns, as in sqrt(Max(u, 0)).",
        }
        return head if self.converged else f"{head}\n{advice[self.reason]}"
