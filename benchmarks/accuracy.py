"""Error, error estimate and time with default settings, as a table."""

import resource
from statistics import median
from time import perf_counter
from typing import Annotated

import typer

from benchmarks.cases import case, expand
from pdedsl import solve


def main(
    names: Annotated[
        list[str], typer.Argument(help="Problems, or groups from benchmarks/cases.py.")
    ],
    seconds: float = 60,
    tol: float | None = None,
    seeds: int = 3,
    first_seed: int = 0,
    method: str | None = None,
    device: str = "auto",
    length: float = 1,
    amplitude: float = 1,
):
    print("| Problem | Worst error | Median error | Estimate / error | Converged | Median s |")
    print("|---|---|---|---|---|---|")
    for name in expand(names):
        known = case(name)
        problem = known.restated(length, amplitude) if length * amplitude != 1 else known.problem
        runs, handovers = [], 0
        for seed in range(first_seed, first_seed + seeds):
            began = perf_counter()
            solution = solve(problem, tol, seconds, seed=seed, method=method, device=device)
            took, error = perf_counter() - began, known.error(solution, length, amplitude)
            handovers += solution.report.handed_over
            runs.append((error, solution.error_estimate / error, solution.converged, took))
        errors, ratios, converged, times = zip(*runs, strict=True)
        print(
            f"| {name}{'*' * handovers} | {max(errors):.1e} | {median(errors):.1e} | "
            f"{min(ratios):.2g} to "
            f"{max(ratios):.2g} | {sum(converged)} of {seeds} | {median(times):.1f} |",
            flush=True,
        )
    print("\nEach * is a run that the network handed over to a classical engine.")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    typer.run(main)
