"""Families, fits, several solutions, free boundaries, and runs that are killed."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sympy as sp
import typer

from benchmarks import references
from benchmarks.cases import case
from pdedsl import Data, Fit, Inclusion, Problem, Span, bracket, graphs, load, solve, solve_all

app = typer.Typer()
X = np.linspace(-1, 1, 2001)


def relative(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


@app.command()
def family(seed: int = 0):
    problem = case("dead_core").problem.with_parameters({"nu": Span(0.5, 2)})
    solution, (u,) = solve(problem, seconds=120, seed=seed), problem.unknowns
    errors = [
        relative(solution.evaluate(u, x=X, nu=nu), references.dead_core(X, nu))
        for nu in np.linspace(0.5, 2, 31)
    ]
    print(f"ν in [0.5, 2]: worst error {max(errors):.1e}, {solution.report.seconds:.0f} s")


def _fitted(base, equations, parameters, values, seed, **places):
    noisy = values + np.random.default_rng(seed).normal(0, 5e-4, len(values))
    problem = Problem(
        *equations, domain=base.domain, time=base.time, initial=base.initial,
        boundary=base.boundary, parameters=parameters,
        data=[Data(base.unknowns[0], noisy, **places)],
    )  # fmt: skip
    solution = solve(problem, seconds=60, seed=seed)
    print(f"{str(solution).splitlines()[-1]}, {solution.report.seconds:.0f} s")


@app.command()
def fits(seed: int = 0):
    core, x = case("dead_core").problem, X[::20]
    for guess in (0.5, 2):
        _fitted(
            core,
            core.equations,
            dict.fromkeys(core.parameters, Fit(guess)),
            references.dead_core(x),
            seed,
            x=x,
        )
    front, a = case("mckean_front").problem, sp.Symbol("a")
    (u,), (z, t) = front.unknowns, front.coordinates
    equation = Inclusion(u.diff(t), u.diff(z, 2) - u + graphs.heaviside(u - a))
    x, times = (axis[:101] for axis in case("mckean_front").points)
    for guess in (0.1, 0.4):
        _fitted(
            front,
            [equation],
            {a: Fit(guess)},
            references.mckean_front(x, times),
            seed,
            x=x,
            t=times,
        )


@app.command()
def branches():
    for method in ("pinn", "grid"):
        both, known = bracket(case("ignition").problem, method=method), case("ignition")
        low = np.abs(known.of(both.minimal, known.points)).max()
        print(
            f"ignition, {method}: maximal {known.error(both.maximal):.1e}, minimal {low:.1e}, "
            f"unique {both.unique}"
        )
    x = np.linspace(0, 1, 401)
    for q in (315, 305, 313, 330, 420):
        began, problem = time.perf_counter(), case("budyko").problem.with_parameters({"Q": q})
        found = [state.evaluate(problem.unknowns[0], x=x) for state in solve_all(problem)]
        took = time.perf_counter() - began
        true = [references.budyko_state(x, e, q) for e in references.budyko_edges(q)]
        worst = max(min(np.abs(a - b).max() for a in found) for b in true)
        print(
            f"budyko, Q = {q}: {len(found)} of {len(true)} states, "
            f"within {worst:.1e} K, {took:.0f} s"
        )


@app.command()
def fronts():
    for method in ("pinn", "grid"):
        obstacle, stefan, string = (
            solve(case(n).problem, seconds=30, method=method)
            for n in ("obstacle", "stefan", "friction_string")
        )
        radii = np.hypot(*np.vstack(obstacle.free_boundary()).T) / references.CONTACT - 1
        times = np.linspace(0.1, 0.5, 9)
        front = np.concatenate(
            [
                stefan.free_boundary(t=t) / (2 * references.neumann_front(0.5) * t**0.5) - 1
                for t in times
            ]
        )
        x = np.linspace(-0.24, 0.24, 97)
        print(
            f"{method}: contact radius {radii.mean():+.2%} (worst {abs(radii).max():.2%}), "
            f"Stefan front {abs(front).max():.2%}, "
            f"selection {relative(string.selection(x=x), 2 * x):.2%}"
        )


@app.command()
def kills(count: int = 20, steps: int = 400):
    """Each run is killed again and again, until it ends or the kills are used up."""
    rng, same, runs = np.random.default_rng(0), 0, 0
    words = [
        sys.executable,
        "-m",
        "pdedsl",
        "solve",
        "oxygen_wave",
        f"--steps={steps}",
        "--tol=1e-8",
        "--resume",
    ]
    with tempfile.TemporaryDirectory() as root:

        def finish(name):
            subprocess.run([*words, f"--out={root}/{name}"], capture_output=True, check=False)
            return case("oxygen_wave").of(load(Path(root, name)), case("oxygen_wave").points)

        began = time.perf_counter()
        unbroken, length = finish("unbroken"), time.perf_counter() - began
        for run in np.array_split(np.arange(count), -(-count // 5)):
            for _ in run:
                process = subprocess.Popen(
                    [*words, f"--out={root}/{runs}"],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                time.sleep(rng.uniform(2, 2 + length / 2))
                process.kill()
                process.wait()
            same, runs = same + np.array_equal(finish(str(runs)), unbroken), runs + 1
    print(f"{count} kills in {runs} runs: {same} ended with the numbers of the unbroken run")


if __name__ == "__main__":
    app()
