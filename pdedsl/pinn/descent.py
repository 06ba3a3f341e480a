"""First-order steps: Adam, and SOAP (Vyas et al., arXiv 2409.11321)."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from pdedsl import ranks
from pdedsl.pinn.matrices import product
from pdedsl.pinn.objective import Objective
from pdedsl.pinn.settings import SOAP, Adam

WARM_UP = 0.03


class Moments:
    """Adam's moments for one weight. SOAP keeps them in an eigenbasis for each of its axes."""

    def __init__(self, weight: Tensor, settings: Adam | SOAP) -> None:
        self.settings, self.count = settings, 0
        self.mean, self.square = torch.zeros_like(weight), torch.zeros_like(weight)
        self.covariances = [
            weight.new_zeros(n, n) for n in weight.shape if isinstance(settings, SOAP)
        ]
        self.bases: list[Tensor] = []

    def direction(self, gradient: Tensor) -> Tensor:
        b1, b2 = self.settings.betas
        for axis, covariance in enumerate(self.covariances):
            rows = gradient.movedim(axis, 0).flatten(1)
            covariance.lerp_(product(rows, rows.T), 1 - b2)
        if self.covariances and not self.bases:
            self.bases = [torch.linalg.eigh(c.double())[1].flip(1).to(c) for c in self.covariances]
            return 0 * gradient  # bases fitted to this very gradient would make a wild first step
        self.count += 1
        gradient = _turned(gradient, self.bases)
        self.mean.lerp_(gradient, 1 - b1)
        self.square.mul_(b2).addcmul_(gradient, gradient, value=1 - b2)
        direction = _turned(self.mean / self.square.sqrt().add_(1e-12), self.bases, back=True)
        if isinstance(self.settings, SOAP) and self.count % self.settings.renew == 0:
            self._renew()
        return direction.mul_((1 - b2**self.count) ** 0.5 / (1 - b1**self.count))

    def _renew(self) -> None:
        """One step of orthogonal iteration."""
        mean = _turned(self.mean, self.bases, back=True)
        for axis, (covariance, basis) in enumerate(zip(self.covariances, self.bases, strict=True)):
            image = covariance @ basis
            order = (basis * image).sum(0).argsort(descending=True)
            self.square = self.square.index_select(axis, order)
            self.bases[axis] = torch.linalg.qr(image[:, order])[0]
        self.mean = _turned(mean, self.bases)


def _turned(x: Tensor, bases: Sequence[Tensor], back: bool = False) -> Tensor:
    """In these bases, one for each axis. Each product moves its axis from the end to the front."""
    shape = x.shape
    for basis in reversed(bases):
        x = product(basis if back else basis.T, x.reshape(-1, basis.shape[0]).T)
    return x.view(shape)


class Descent:
    def __init__(self, weights: Iterable[Tensor], settings: Adam | SOAP) -> None:
        self.settings, self.moments = settings, [Moments(w.detach(), settings) for w in weights]

    def step(self, objective: Objective, progress: float) -> Tensor:
        """One step, `progress` of the way through a stage. It reads nothing back from the device.

        The loss is NaN if it or its gradient is not finite, and then the gradient counts as zero.
        """
        rate, weights = self.settings.rate, list(objective.network.parameters())
        if self.settings.anneal:
            rate *= min((progress + 1e-3) / WARM_UP, 1 - progress)
        loss = objective.residual(objective.draw()).square().sum()
        gradients = list(torch.autograd.grad(loss, weights, materialize_grads=True))
        with torch.no_grad():
            loss, *gradients = ranks.totals([loss.detach(), *gradients])
            finite = torch.stack([loss, *(g.sum() for g in gradients)]).sum().isfinite()
            for weight, moments, gradient in zip(weights, self.moments, gradients, strict=True):
                usable = gradient.nan_to_num(0, 0, 0).mul_(finite)
                weight.sub_(moments.direction(usable), alpha=rate)
            return loss.where(finite, torch.nan)
