"""A training step by jets, beside nested autograd on the same network and batch."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import sympy as sp
import torch
from torch.func import grad, hessian, vmap
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.cases import case
from benchmarks.waits import seconds
from pdedsl import MLP, Adam, Box, On, Problem, Sampler, Settings, compile_problem, laplacian
from pdedsl.compiler.operators import Channel, partial
from pdedsl.engines.pinn.levenberg import gram
from pdedsl.engines.pinn.matrices import product
from pdedsl.engines.pinn.plan import Plan
from pdedsl.engines.pinn.slab import TimeSlab
from pdedsl.engines.pinn.terms import residual_loss


def poisson(dimension):
    xs = sp.symbols(f"x:{dimension}", real=True)
    u, box = sp.Function("u")(*xs), Box(*((x, -1, 1) for x in xs))
    equation = sp.Eq(laplacian(u, *xs), 1)
    return Problem(equation, domain=box, boundary=[On(box.boundary, sp.Eq(u, 0))])


def interior(problem, settings):
    """The equations' part of the first loss, one batch for it, and that batch as rows."""
    plan = Plan(compile_problem(problem), settings, torch.device("cpu"))
    slab = TimeSlab(plan, plan.first_span, None, np.random.default_rng(0))
    whole = residual_loss(slab, plan.stages[0])
    term = whole.terms[0]
    batch = term.sampler.draw(term.points)
    points = torch.stack([x.flatten() for x in torch.broadcast_tensors(*batch.coordinates)], 1)
    return replace(whole, terms=[term]), batch, points


def dense(weights, z):
    for n, weight in enumerate(weights, 1):
        z = torch.nn.functional.linear(z, weight[:, :-1], weight[:, -1])
        z = z.tanh() if n < len(weights) else z
    return z


def descent(problem, settings):
    """The gradient of the loss, both ways."""
    loss, batch, points = interior(problem, settings)
    network, term = loss.network, loss.terms[0]
    weights, value = list(network.parameters()), [Channel(0, partial((0,) * points.shape[1]))]

    def model(z):
        return dense(weights, z) if settings.network else network.at(z.unbind(1), value)(None)[0]

    def gradient(residual):
        return lambda: torch.autograd.grad(residual().square().sum(), weights, allow_unused=True)

    return (
        gradient(lambda: loss.residual(loss.on([batch]))),
        gradient(lambda: term.block(model, points)),
    )


def gauss_newton(problem, settings):
    """The Jacobian of the residuals, both ways, and then its Gram matrix and Cholesky factor."""
    loss, batch, points = interior(problem, settings)
    weights = [weight.detach() for weight in loss.network.parameters()]

    def residual(weights, point):
        return hessian(lambda z: dense(weights, z)[0])(point).trace()

    def factor(jacobian):
        normal = gram(jacobian)
        normal.diagonal().mul_(1.01).add_(1e-6)
        return torch.linalg.cholesky_ex(normal)

    def nested():
        blocks = vmap(grad(residual), (None, 0))(weights, points)
        return factor(torch.cat([block.flatten(1) for block in blocks], 1))

    return lambda: factor(loss.linearize(loss.on([batch]))[1]), nested


def peak(dtype):
    square = torch.rand(2048, 2048, dtype=dtype)
    return 2 * 2048**3 / seconds(lambda: product(square, square), 20)


def main():
    single, double = peak(torch.float32), peak(torch.float64)
    wide = Settings(network=MLP(hidden=(64,) * 3), optimizer=Adam(), sampler=Sampler(points=2048))
    narrow = Settings(network=MLP(hidden=(15,) * 3))
    rows = [("Tucker, the first stage of `paper`", descent, case("paper").problem, Settings())]
    for d in (2, 10):
        rows.append((f"3 × 15, Levenberg–Marquardt, {d}-D", gauss_newton, poisson(d), narrow))
    for d in (2, 10):
        rows.append((f"3 × 64, Adam, 2,048 points, {d}-D", descent, poisson(d), wide))
    print("| Step | Jets, ms | Nested autograd, ms | Ratio | Share of the peak |")
    print("|---|---|---|---|---|")
    for name, kind, problem, settings in rows:
        jets, nested = kind(problem, settings)
        # The counter knows only torch's own products.
        with (
            FlopCounterMode(display=False) as counter,
            patch("pdedsl.engines.pinn.matrices.WIDE", False),
        ):
            jets()
        turns = [
            (seconds(jets, 10), seconds(nested, 10 if settings.network else 1)) for _ in range(9)
        ]
        ours, theirs = np.min(turns, 0)
        share = counter.get_total_flops() / ours / (single if kind is descent else single / 2)
        times = f"{1e3 * ours:.1f} | {1e3 * theirs:.1f}"
        print(f"| {name} | {times} | {theirs / ours:.1f} | {share:.0%} |")
    print(f"\nThe peak is {single / 1e9:.0f} GFLOP/s in float32, and half of that in float64.")
    print(f"torch's own product reaches {double / 1e9:.0f} in float64.")


if __name__ == "__main__":
    main()
