"""Solutions as modules, datasets, pictures and pickles."""

import pickle
from io import BytesIO

import numpy as np
import pytest
import sympy as sp
import torch
import xarray
from PIL import Image

from pdedsl import SOAP, On, Problem, Separable, Settings, Tucker, solve
from pdedsl.io.export import write
from tests.common import H, a, line, shipped, solved, steady, u, w, x

KINDS = {
    "dense": {},
    "slabs": {"settings": Settings(windows=2)},
    "tucker": {
        "settings": Settings(
            network=Tucker(hidden=(6,), ranks=(3, 3)), optimizer=SOAP(), dtype="float64"
        )
    },
    "separable": {
        "settings": Settings(
            network=Separable(hidden=(6,), rank=3), optimizer=SOAP(), dtype="float64"
        )
    },
    "grid": {"method": "grid"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_module_has_right_derivatives_of_any_order(kind):
    solution, expr = solve(shipped("oxygen_wave"), steps=3, **KINDS[kind]), x**2 * w.diff(x)
    module = solution.to_module(expr)
    points = torch.tensor([[-0.71, 0.1], [0.23, 0.4]], dtype=torch.float64, requires_grad=True)
    wanted = solution.evaluate(expr.diff(x, 2), x=[-0.71, 0.23], t=[0.1, 0.4])
    if kind == "grid":  # its polynomials have a higher degree for a third derivative
        wanted = pytest.approx(wanted, abs=0.05)
    (slopes,) = torch.autograd.grad(module(points).sum(), points, create_graph=True)
    (nested,) = torch.autograd.grad(slopes[:, 0].sum(), points)
    hessians = torch.func.vmap(torch.func.hessian(lambda p: module(p[None])[0, 0]))(points)
    for found in (nested[:, 0], hessians[:, 0, 0]):
        assert found.detach().numpy() == (wanted if kind == "grid" else pytest.approx(wanted, 1e-9))


@pytest.mark.parametrize("expr", [2 * u, 2 * u.diff(x)])
def test_inference_and_export_leave_a_module_as_it_was(expr):
    points = torch.tensor([[0.8], [0.9]], dtype=torch.float64)
    module = solved("dead_core").to_module(expr)
    with torch.inference_mode():
        first = module(points)
    torch.testing.assert_close(torch.export.export(module, (points,)).module()(points), first)
    (later := module(points.requires_grad_())).sum().backward()
    assert torch.equal(later, first)
    assert (points.grad > 0).all()


@pytest.mark.parametrize("method", ["pinn", "grid"])
def test_a_used_solution_pickles(method):
    solution = solved("dead_core", method)
    fronts = solution.free_boundary()
    again, module = pickle.loads(pickle.dumps((solution, solution.to_module())))
    assert np.array_equal(again.free_boundary(H(u)), fronts)
    assert module(torch.tensor([0.9])).item() == pytest.approx(again.evaluate(u, x=0.9), 1e-6)
    assert str(again) == str(solution)


def test_a_plot_shows_in_a_notebook():
    assert Image.open(BytesIO(solved("dead_core", "grid").plot()._repr_png_())).width > 300


def test_any_name_goes_into_a_dataset(tmp_path):
    f = sp.Function("T/K")(x)
    problem = Problem(sp.Eq(f.diff(x, 2), 2), domain=line, boundary=On(line.boundary, sp.Eq(f, 1)))
    data = solve(problem, method="grid").to_xarray(x, f, x=[0.0, 0.5])
    assert data["x"].values.tolist() == [0, 0.5]
    write(data, tmp_path / "f.nc")
    assert xarray.load_dataset(tmp_path / "f.nc")["T∕K"].values == pytest.approx([0, 0.25])


def test_a_float_zero_is_zero():
    problems = [steady(a * H(u), parameters={a: zero}) for zero in (0, 0.0)]
    assert not any(problem.system.equations[0].expr.terms for problem in problems)
    assert solve(problems[1], method="grid").plot().subfigs
