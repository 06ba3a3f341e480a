"""Stiff reactions, transport and constraints in time, on the grid."""

import numpy as np
import pytest
import sympy as sp
import torch

from benchmarks.cases import case
from pdedsl import solve
from pdedsl.analysis.poles import poles
from pdedsl.compiler.emit import Program
from pdedsl.compiler.functions import RISKY, SMOOTH
from pdedsl.compiler.on_arrays import Bound
from pdedsl.numerics.refinement import richardson_error
from tests.common import evolving, w, x, y


@pytest.mark.parametrize(
    ("name", "tol"), [("sandpile", 1e-2), ("cantilever", 1e-3), ("robertson", 1e-3)]
)
def test_the_tolerance_is_met(name, tol):
    solution = solve(case(name).problem, tol, method="classical")
    assert solution.converged
    assert case(name).error(solution) < tol


def test_a_stiff_reaction_stays_off_its_pole():
    solution = solve(case("oregonator").problem, 5e-2, method="grid")
    values = solution.evaluate(solution.problem.unknowns[0], x=np.linspace(0, 20, 400), t=2)
    assert solution.converged
    assert values.min() > 0


def test_a_zero_divisor_is_not_always_a_pole():
    assert poles(evolving(w.diff(x, 2) + w / (1 + w)).system)
    assert not poles(evolving(w.diff(x, 2) + sp.sin(w) / w, start=1).system)


def test_a_carried_jump_is_upwinded_and_honestly_estimated():
    solution = solve(case("square_wave").problem, 0.18, method="grid")
    assert case("square_wave").error(solution) < min(0.1, solution.error_estimate)


def test_a_quasi_static_front():
    solution = solve(case("hele_shaw").problem, 5e-2, method="grid")
    assert case("hele_shaw").error(solution) < 2e-2


@pytest.mark.parametrize("order", [1, 2])
def test_richardson_is_exact_for_uneven_strides(order):
    widths = np.array([1, 0.4, 0.28])
    errors, falls = widths**order, (widths[:-1] / widths[1:]) ** 2
    assert richardson_error(-np.diff(errors), falls) == pytest.approx(errors[-1], rel=1e-3)


def test_programs_agree_on_arrays_and_on_tensors():
    binary = (sp.Add, sp.Mul, sp.Min, sp.Max, sp.Mod, sp.Pow, sp.atan2)
    kinds = [kind for kind in SMOOTH | RISKY if issubclass(kind, sp.Expr)]
    rows = [kind(x, y) if kind in binary else kind(x * y + int(kind is sp.acosh)) for kind in kinds]
    rows += [sp.Piecewise((sp.sqrt(x - 0.5), sp.Xor(x > 0.5, y > 2) & sp.Ne(x, y)), (1 / y, True))]
    program, points = Program([x, y], rows), np.random.default_rng(0).uniform(0.1, 0.9, (2, 20))
    run, leaves = Bound(program)(*points), torch.tensor(points, requires_grad=True)
    for n, value in enumerate(program(*leaves)):
        (slopes,) = torch.autograd.grad((value + 0 * leaves[0]).sum(), leaves, retain_graph=True)
        assert run.outputs[n] == pytest.approx(value.detach().numpy()), rows[n]
        assert run.slopes(n, 2, 20) == pytest.approx(slopes.numpy()), rows[n]
