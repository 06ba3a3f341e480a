"""First-order steps: Adam, and SOAP (Vyas et al., arXiv 2409.11321)."""

from collections.abc import Iterable

import torch
from torch import Tensor

from pdedsl.pinn.objective import Objective
from pdedsl.pinn.settings import SOAP, Adam

WARM_UP = 0.03


class _Soap:
    """Adam's moments for one matrix, in the eigenbases of its gradients' two covariances."""

    def __init__(self, weight: Tensor, settings: SOAP) -> None:
        self.weight, self.settings, self.count = weight, settings, 0
        self.mean, self.square = torch.zeros_like(weight), torch.zeros_like(weight)
        self.covariances = [weight.new_zeros(n, n) for n in weight.shape]
        self.bases: list[Tensor] = []

    def step(self, gradient: Tensor, rate: float) -> None:
        (b1, b2), (rows, columns) = self.settings.betas, self.covariances
        rows.addmm_(gradient, gradient.T, beta=b2, alpha=1 - b2)
        columns.addmm_(gradient.T, gradient, beta=b2, alpha=1 - b2)
        if not self.bases:  # bases fitted to this very gradient would make a wild first step
            self.bases = [torch.linalg.eigh(c.double())[1].flip(1).to(c) for c in self.covariances]
            return
        self.count += 1
        left, right = self.bases
        rotated = left.T @ gradient @ right
        self.mean.lerp_(rotated, 1 - b1)
        self.square.mul_(b2).addcmul_(rotated, rotated, value=1 - b2)
        rate *= (1 - b2**self.count) ** 0.5 / (1 - b1**self.count)
        self.weight.addmm_(left @ (self.mean / (self.square.sqrt() + 1e-12)), right.T, alpha=-rate)
        if self.count % self.settings.renew == 0:
            self._renew()

    def _renew(self) -> None:
        """One step of orthogonal iteration."""
        mean = self.bases[0] @ self.mean @ self.bases[1].T
        for axis, (covariance, basis) in enumerate(zip(self.covariances, self.bases, strict=True)):
            image = covariance @ basis
            order = (basis * image).sum(0).argsort(descending=True)
            self.square = self.square.index_select(axis, order)
            self.bases[axis] = torch.linalg.qr(image[:, order])[0]
        self.mean = self.bases[0].T @ mean @ self.bases[1]


class Descent:
    def __init__(self, weights: Iterable[Tensor], settings: Adam | SOAP) -> None:
        self.weights, self.settings = list(weights), settings
        self.adam = (
            torch.optim.Adam(self.weights, fused=True) if isinstance(settings, Adam) else None
        )
        self.soap = [_Soap(w, settings) for w in self.weights] if isinstance(settings, SOAP) else []

    def step(self, objective: Objective, progress: float) -> float:
        """One step, `progress` of the way through a stage. A loss that is not finite takes none."""
        rate = self.settings.rate
        if self.settings.anneal:
            rate *= min((progress + 1e-3) / WARM_UP, 1 - progress)
        loss = objective.residual(objective.draw()).square().sum()
        gradients = torch.autograd.grad(loss, self.weights)
        with torch.no_grad():
            if not (loss + sum(g.sum() for g in gradients)).isfinite():
                return float("nan")
            if self.adam:
                for weight, gradient in zip(self.weights, gradients, strict=True):
                    weight.grad = gradient
                self.adam.param_groups[0]["lr"] = rate
                self.adam.step()
            for state, gradient in zip(self.soap, gradients, strict=False):
                state.step(gradient, rate)
            return loss.item()
