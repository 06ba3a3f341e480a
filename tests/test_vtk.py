"""Files for ParaView, and the marks in a plot."""

from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
import sympy as sp

from benchmarks import references
from pdedsl import Box, On, Problem, ProblemError, solve
from tests.common import H, evolving, solved, w, x


@pytest.mark.parametrize("ending", ["vtu", "vtk"])
@pytest.mark.parametrize(("method", "kind"), [("fem", "triangle6"), ("grid", "quad")])
def test_a_field_on_its_cells(method, kind, ending, tmp_path):
    solved("obstacle", method).export(tmp_path / f"u.{ending}")
    mesh = meshio.read(tmp_path / f"u.{ending}")
    corners = mesh.points[mesh.cells_dict[kind][:, : 3 + (kind == "quad")]]
    areas = np.cross(corners, np.roll(corners, -1, 1))[..., 2].sum(1) / 2
    assert np.abs(areas).sum() == pytest.approx(16)
    assert mesh.point_data["u"] == pytest.approx(references.obstacle(*mesh.points.T[:2]), abs=5e-3)


def test_curved_cells_keep_all_their_nodes(tmp_path):
    solution = solved("plate", "fem")
    solution.export(tmp_path / "u.vtu")
    assert len(meshio.read(tmp_path / "u.vtu").cells[0]) == len(solution.field.dofs)


def test_a_series_in_time(tmp_path):
    solution = solved("extinction", "grid")
    solution.export(tmp_path / "run.pvd", t=[0.25, 0.5])
    frames = ElementTree.parse(tmp_path / "run.pvd").findall(".//DataSet")
    values = [meshio.read(tmp_path / frame.get("file")).point_data["u"].mean() for frame in frames]
    assert values == pytest.approx([1 - float(frame.get("timestep")) for frame in frames], abs=1e-3)
    with pytest.raises(ProblemError, match="pvd"):
        solution.export(tmp_path / "run.vtu", t=[0.25, 0.5])


def test_a_name_stays_text(tmp_path):
    odd, line = sp.Function('θ <a b="c">')(x), Box((x, 0, 1))
    problem = Problem(
        sp.Eq(odd.diff(x, 2), 1), domain=line, boundary=On(line.boundary, sp.Eq(odd, 0))
    )
    solve(problem, method="grid").export(tmp_path / "u.vtu")
    assert list(meshio.read(tmp_path / "u.vtu").point_data) == [odd.name]


def test_a_plot_shows_contact_on_a_boundary():
    (plot, _) = solved("signorini", "fem").plot().axes
    (marks,) = [line for line in plot.lines if line.get_gid() == "contact"]
    assert (marks.get_xdata().min(), marks.get_xdata().max()) == pytest.approx((-1, 0), abs=0.03)
    assert not marks.get_ydata().any()


@pytest.mark.parametrize(("sign", "is_grey"), [(1, True), (-1, False)])
def test_what_only_fades_to_a_threshold_is_not_grey(sign, is_grey):
    problem = evolving(w.diff(x, 2) / 100 - H(w), start=sign * sp.Max(0.1 - x**2, 0), end=0.1)
    (plot,) = solve(problem, method="grid").plot(t=0.05).axes
    assert bool(plot.collections[0].get_paths()) == is_grey
