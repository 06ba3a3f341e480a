"""A classical engine beside an expert's script, in turns, for the time to a given error."""

import shlex
import subprocess
from statistics import median
from time import perf_counter
from typing import Annotated

import typer

from benchmarks.cases import case
from pdedsl import solve

PEER = "A command that takes the target, and whose last line is its seconds and its error."


def ours(name, target):
    began = perf_counter()
    solution = solve(case(name).problem, target, method="classical")
    took = perf_counter() - began
    return took, case(name).error(solution)


def theirs(command, target):
    done = subprocess.run([*shlex.split(command), str(target)], check=True, capture_output=True)
    return tuple(map(float, done.stdout.splitlines()[-1].split()))


def main(name: str, peer: Annotated[str, typer.Argument(help=PEER)], targets: list[float]):
    ours(name, 1e-2)  # neither side is charged for its imports
    print("| Problem | Target | pdedsl, s | Its error | Peer, s | Its error |")
    for target in targets:
        turns = [(*ours(name, target), *theirs(peer, target)) for _ in range(3)]
        row = "{:.3g} | {:.1e} | {:.3g} | {:.1e}".format(*map(median, zip(*turns, strict=True)))
        print(f"| {name} | {target:.0e} | {row} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
