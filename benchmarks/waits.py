"""Everything else that users wait for, and the speed of a training step."""

import subprocess
import sys
import tracemalloc
from time import perf_counter

import numpy as np
import sympy as sp
import torch

from benchmarks.cases import CLASS_A, CLASS_B, case
from pdedsl import (
    MLP,
    Box,
    Graph,
    Inclusion,
    Periodic,
    Problem,
    compile_problem,
    graphs,
    read_problem,
    solve,
)
from pdedsl.compiler.autograd import autograd_jets
from pdedsl.compiler.operators import Channel
from pdedsl.pinn.features import Axis, Features
from pdedsl.pinn.networks import Blueprint, Network

x, t, s = sp.symbols("x t s", real=True)


def seconds(job, repeats=1):
    times = []
    for _ in range(repeats):
        began = perf_counter()
        job()
        times.append(perf_counter() - began)
    return min(times)


def command(*words):
    return seconds(
        lambda: subprocess.run(
            [sys.executable, "-m", "pdedsl", *words], check=True, capture_output=True
        ),
        3,
    )


def ring(rates):
    unknowns = list(rates)
    equations = [Inclusion(u.diff(t), u.diff(x, 2) + rate) for u, rate in rates.items()]
    initial = dict.fromkeys(unknowns, sp.cos(sp.pi * x))
    return Problem(
        *equations, domain=Box((x, -1, 1)), time=(t, 0, 1), initial=initial, boundary=[Periodic(x)]
    )


def many_pieces(count=20):
    u = sp.Function("u")(x, t)
    steps = sp.Piecewise(
        *((n + (-1) ** n * s / 3, s < sp.Rational(n, 10)) for n in range(count - 1)), (count, True)
    )
    return compile_problem(ring({u: -Graph.from_expr(steps, s)(u)})).plain


def many_species(count=10):
    us = [sp.Function(f"u{n}")(x, t) for n in range(count)]
    return compile_problem(
        ring({u: us[n - 1] * (1 - u) - graphs.heaviside(u) for n, u in enumerate(us)})
    ).plain


def step(dimension, points=2048, width=64):
    """Seconds for the gradient of a squared Laplacian by jets and by autograd, and flops."""
    features = Features(axes=(Axis(lo=-1, hi=1),) * dimension)
    network = Network.of(
        Blueprint(shape=MLP(hidden=(width,) * 3), features=features, offsets=(0,), amplitudes=(1,))
    )
    network.randomize(torch.Generator().manual_seed(0))
    laplace = [
        Channel(0, tuple((tuple(row), 1.0) for row in (2 * np.eye(dimension, dtype=int)).tolist()))
    ]
    xs, weights = torch.rand(points, dimension), list(network.parameters())

    def plain(z):
        for n, weight in enumerate(weights, 1):
            z = torch.nn.functional.linear(z, weight[:, :-1], weight[:, -1])
            z = z.tanh() if n < len(weights) else z
        return z

    def gradient(jets):
        return lambda: torch.autograd.grad(jets()[0].square().mean(), weights, allow_unused=True)

    ours = seconds(gradient(lambda: network.at(xs.unbind(1), laplace)(None)), 30)
    theirs = seconds(gradient(lambda: autograd_jets(plain, xs, laplace, 1)), 30)
    return ours, theirs, 6 * points * (dimension + 2) * sum(w.numel() for w in weights)


def main():
    def row(what, value):
        print(f"| {what} | {value} |", flush=True)

    print("| What | Measured |\n|---|---|")
    row("`pdedsl --help`", f"{command('--help'):.2f} s")
    row("`pdedsl check paper`", f"{command('check', 'paper'):.2f} s")
    slowest = max(
        (seconds(lambda n=name: compile_problem(read_problem(n))), name)
        for name in (*CLASS_A, *CLASS_B, "paper")
    )
    row(
        "Declare and compile the slowest shipped problem, {1}".format(*slowest),
        f"{slowest[0]:.2f} s",
    )
    row("The same for a graph of 20 pieces", f"{seconds(many_pieces):.2f} s")
    row("The same for a system of 10 species", f"{seconds(many_species):.2f} s")
    for method in ("pinn", "grid"):
        solution = solve(case("oxygen_wave").problem, method=method)
        for count in (10**6, 10**7):
            points = np.random.default_rng(0).random(count) / 2
            took = seconds(lambda s=solution, p=points: s.evaluate(s.problem.unknowns[0], x=p, t=p))
            row(f"`evaluate` on {count:.0e} points, {method}", f"{took:.2f} s")
    tracemalloc.start()
    solution.evaluate(solution.problem.unknowns[0], x=points, t=points)
    row(
        "Its arrays beyond the output",
        f"{(tracemalloc.get_traced_memory()[1] - points.nbytes) / 2**20:.0f} MB",
    )
    tracemalloc.stop()
    square = torch.rand(2048, 2048)
    peak = 2 * 2048**3 / seconds(lambda: square @ square, 5)
    for dimension in (2, 10):
        ours, theirs, flops = step(dimension)
        row(
            f"A step in {dimension}-D: jets, nested autograd",
            f"{1e3 * ours:.1f} ms, {1e3 * theirs:.1f} ms ({theirs / ours:.1f}×)",
        )
        row(f"Its share of the peak of {peak / 1e9:.0f} GFLOP/s", f"{flops / ours / peak:.0%}")


if __name__ == "__main__":
    main()
