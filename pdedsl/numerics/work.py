"""A count of work. Unlike time it is the same in each run, and so is a result that it limits."""

from dataclasses import dataclass
from math import inf

from pdedsl.runtime.budget import Budget


class SpentError(Exception):
    """The budget or the allowance of work has run out."""


@dataclass
class Work:
    """A unit is about a millisecond."""

    budget: Budget
    allowance: float = inf
    done: float = 0.0

    def require_more(self) -> None:
        if self.done > self.allowance or self.budget.spent:
            raise SpentError

    def require_room(self, units: float) -> None:
        """Count a job that cannot be interrupted, unless it would end far too late."""
        if units / 1000 > 1 + 2 * self.budget.seconds_left:
            raise SpentError
        self.done += units
