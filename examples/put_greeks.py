"""An American put for all volatilities from 15% to 45%, and its Greeks, from one training."""

import sympy as sp
import typer

from pdedsl import Span, read_problem, solve


def main(seconds: float = 120):
    problem = read_problem("american_put").with_parameters({"sigma": Span(0.15, 0.45)})
    (V,), (S, sigma, tau) = problem.unknowns, problem.coordinates
    solution = solve(problem, seconds=seconds)
    print(solution)
    greeks = {"price": V, "delta": V.diff(S), "gamma": V.diff(S, 2), "theta": -V.diff(tau)}
    greeks["vega"] = sp.Derivative(V, sigma)
    print("At the money, one year from expiry, for volatilities of 20%, 30% and 40%:")
    for name, expr in greeks.items():
        print(f"{name:>6}", solution.evaluate(expr, S=1, tau=1, sigma=[0.2, 0.3, 0.4]).round(4))
    solution.plot(tau=1).savefig("put.png")


if __name__ == "__main__":
    typer.run(main)
