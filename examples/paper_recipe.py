"""The paper's own recipe at k = 0.01 and at k = 100, beside the default solver.

Each error is measured against the grid engine. Each solution is drawn as 2 × 3 panels.
"""

import numpy as np
import typer

from pdedsl import presets, read_problem, solve


def main(steps: int = 20_000, fresh: bool = False, reference_tol: float = 5e-3):
    problem = read_problem("paper")
    x, y, t = np.random.default_rng(0).uniform((-3, -3, 0), (3, 3, 3), (50_000, 3)).T
    truth = solve(problem, reference_tol, method="grid").evaluate(*problem.unknowns, x=x, y=y, t=t)
    recipes = {f"paper-k{k}": presets.paper(k, fresh, steps) for k in (0.01, 100)}
    for name, settings in (recipes | {"default": None}).items():
        solution = solve(problem, steps=steps, settings=settings)
        values = solution.evaluate(*problem.unknowns, x=x, y=y, t=t)
        error = np.linalg.norm(values - truth) / np.linalg.norm(truth)
        print(f"{name}: error {error:.3g} in {solution.report.seconds:.0f} s, drawn in {name}.png")
        solution.plot().savefig(f"{name}.png")


if __name__ == "__main__":
    typer.run(main)
