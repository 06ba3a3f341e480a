"""What a training phase asks of an optimizer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from pdedsl.engines.pinn.loss import Loss
from pdedsl.engines.pinn.networks import Network
from pdedsl.engines.pinn.schema import OptimizerRecord


@dataclass(frozen=True)
class StepControl:
    """`progress` is the share of the phase that has passed, and sets a learning rate.

    `memory` is the share of the last step's curvature to keep.
    """

    progress: float = 0.0
    memory: float = 0.0


class Optimizer(ABC):
    @abstractmethod
    def step(self, loss: Loss, control: StepControl) -> Tensor:
        """Change the weights, and return the loss before that, or NaN if anything is not finite.

        On a GPU, it reads nothing back.
        """

    @abstractmethod
    def follow(self, network: Network) -> None:
        """Go on with a network that has grown."""

    @abstractmethod
    def record(self) -> OptimizerRecord:
        """The state, for a checkpoint."""

    @abstractmethod
    def restore(self, record: OptimizerRecord, like: Tensor) -> None:
        """Take the state from a checkpoint, onto the device of `like`."""
