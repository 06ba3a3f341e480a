"""How time and memory grow with the unknowns, for a membrane that is blown against a ceiling."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from math import log
from time import perf_counter

import sympy as sp

from pdedsl import Box, Inclusion, On, Problem, compile_problem, graphs, laplacian
from pdedsl.engines.choice import ENGINES
from pdedsl.numerics.work import Work
from pdedsl.runtime.budget import Budget


def membrane(dimension):
    x = sp.symbols("x y z", real=True)[:dimension]
    u, box = sp.Function("u")(*x), Box(*((c, -1, 1) for c in x))
    ceiling = graphs.normal_cone(-sp.oo, 0.15 + x[0] / 20)
    return Problem(
        Inclusion(laplacian(u, *x) + 1, ceiling(u)),
        domain=box,
        boundary=On(box.boundary, sp.Eq(u, 0)),
    )


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(method, dimension, unknowns):
    """Of all meshes after the first, up to one of this size: unknowns, seconds and megabytes."""
    meshes = ENGINES[method].meshes(compile_problem(membrane(dimension)), Work(Budget(None, None)))
    field, index = meshes.solve(0, None, True), 0.0
    began, before = perf_counter(), peak_megabytes()
    while field.values.numel() < 0.8 * unknowns:
        stride = min(range(30, 131), key=lambda n: abs(meshes.unknowns(index + n / 100) - unknowns))
        index += min(stride / 100, 1) if stride == 130 else stride / 100
        field = meshes.solve(index, field, True)
    return field.values.numel(), perf_counter() - began, peak_megabytes() - before


if __name__ == "__main__":
    print("| Engine | Dimension | Unknowns | Seconds | MB | For 10× the unknowns: time | Memory |")
    fresh = {"mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    with ProcessPoolExecutor(1, **fresh) as pool:
        for method, d in (("fem", 2), ("fem", 3), ("grid", 2), ("grid", 3)):
            small, large = (pool.submit(measure, method, d, n).result() for n in (40_000, 400_000))
            pairs = list(zip(small, large, strict=True))
            growths = [10 ** log(b / a, large[0] / small[0]) for a, b in pairs[1:]]
            figures = "{:,} to {:,} | {:.1f} to {:.1f} | {:.0f} to {:.0f}".format(*sum(pairs, ()))
            print(f"| {method} | {d} | {figures} | {growths[0]:.1f}× | {growths[1]:.1f}× |")
