"""What users wait for, other than a solve."""

import resource
import subprocess
import sys
import tracemalloc
from functools import partial
from time import perf_counter

import numpy as np
import sympy as sp

from benchmarks.cases import CLASS_A, CLASS_B, case
from pdedsl import (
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
    runs = {"a Tucker network": ("paper", "pinn"), "a dense network": ("oxygen_wave", "pinn")}
    for kind, (name, method) in (runs | {"a grid": ("oxygen_wave", "grid")}).items():
        solution, times = solve(case(name).problem, method=method), []
        for count in (10**6, 10**7):
            points = np.random.default_rng(0).random(count) / 2
            given = {axis.name: points for axis in solution.problem.coordinates}
            job = partial(solution.evaluate, solution.problem.unknowns[0], **given)
            times.append(f"{seconds(job):.2f} s")
        row(f"`evaluate` on 10⁶ and 10⁷ points, for {kind}", ", ".join(times))
        if name == "paper":
            axes = np.meshgrid(*(np.linspace(0, 1, n) for n in (500, 500, 40)), sparse=True)
            on_grid = partial(job, **dict(zip(given, axes, strict=True)))
            row("The same on a tensor grid of 10⁷ points", f"{seconds(on_grid):.2f} s")
    tracemalloc.start()
    job()
    row(
        "Its arrays beyond the output",
        f"{(tracemalloc.get_traced_memory()[1] - points.nbytes) / 2**20:.0f} MB",
    )
    tracemalloc.stop()
    row(
        "Peak memory of all this",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB",
    )


if __name__ == "__main__":
    main()
