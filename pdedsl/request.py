"""The arguments of a solve, checked."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pdedsl.engines.settings import Settings
from pdedsl.errors import ProblemError
from pdedsl.problem import Problem
from pdedsl.runtime.report import Branch, Method

TOLERANCE = 1e-3


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    tol: Annotated[float, Field(gt=0, lt=1)]
    seconds: Annotated[float, Field(gt=0)] | None = None
    steps: Annotated[int, Field(gt=0)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    method: Method | None = None
    branch: Branch = "maximal"
    settings: Settings = Settings()

    @classmethod
    def of(cls, problem: Problem, **given: Any) -> "Request":
        stated = {name: value for name, value in given.items() if value is not None}
        try:
            return cls(**{"tol": problem.tol or TOLERANCE, **stated})
        except ValidationError as error:
            fault = error.errors()[0]
            raise ProblemError(
                f"{fault['loc'][0]} is {fault['input']!r}. {fault['msg']}."
            ) from None
