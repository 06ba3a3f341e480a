import json
import os
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
import xarray
from PIL import Image
from typer.testing import CliRunner

from pdedsl import Box, On, Problem, load, solve
from pdedsl.cli import app
from tests.common import ROOT, shipped, u

SOURCE = (ROOT / "problems" / "dead_core.py").read_text()


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words, code=0):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "\x1b" not in result.output
    return result


def test_from_a_new_file_to_exports(tmp_path):
    run("new", "mine.py")
    run("new", "mine.py", code=2)
    summary = json.loads(run("solve", "mine.py", "--json").stdout)
    assert summary["converged"]
    folder = tmp_path / summary["out"]
    assert "agree within" in run("verify", folder).output
    run("plot", folder, "--history")
    run("plot", folder, "--out", folder / "film.gif")
    run("plot", folder, "--at", "t=0.2", "--out", folder / "slice.png")
    assert {p.stem for p in folder.glob("*.png")} == {"solution", "difference", "history", "slice"}
    assert Image.open(folder / "film.gif").n_frames > 10
    for ending in ("nc", "npz", "csv"):
        run("export", folder, f"u.{ending}", "--at", "x=-1:1:5", "--at", "t=0.5")
    run("export", folder, "u.csv", code=2)
    values = xarray.load_dataset("u.nc")["u"].values
    assert values[1] == pytest.approx(np.e - 2, rel=1e-2)
    np.testing.assert_array_equal(np.load("u.npz")["u"], values)
    np.testing.assert_allclose(np.genfromtxt("u.csv", delimiter=",", names=True)["u"], values)


def test_short_runs_exit_3_and_never_overwrite(tmp_path):
    assert "Allow more" in run("solve", "dead_core", "--steps", 2, code=3).stdout
    run("solve", "dead_core", "--steps", 2, "--out", "runs/dead_core", code=2)
    run("solve", "dead_core", "--method", "grid", "--set", "nu=0.25")
    assert load("runs/dead_core").report.steps == 2
    assert load("runs/dead_core-2").evaluate(u, x=0.875) == pytest.approx(1 / 32, rel=1e-2)
    assert "no parameter mu" in run("check", "dead_core", "--set", "mu=1", code=2).stderr


def test_explain_and_bracket(tmp_path):
    text = run("explain", "paper", "--plot", "f.png").stdout
    assert all(part in text for part in ("[0, 1]", "Min(1, s*k)", "Shifted residuals", "SOAP"))
    assert (tmp_path / "f.png").stat().st_size > 1000
    assert "not unique" in run("bracket", "ignition", "--method", "grid").stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Box((x, -1, 1))", "Box((x, 1, -1))", "bad.py:9: The range"),
        ("Box((x, -1, 1))", "Bx((x, -1, 1))", "bad.py:9: NameError"),
        ("Box((x, -1, 1))", "Box((x, -1, 1)", "bad.py:9: SyntaxError"),
        ("graphs.heaviside(u)", "sp.zeta(u)", "bad.py:11: zeta"),
        ("problem = ", "other = ", "defines no problem"),
    ],
)
def test_a_mistake_names_its_line(old, new, message, tmp_path):
    (tmp_path / "bad.py").write_text(SOURCE.replace(old, new))
    assert message in run("check", "bad.py", code=2).stderr


@pytest.mark.parametrize(
    "change", ["{nu: Span(1, 2)}", "{nu: Fit(2)}, data=Data(u, [0.1, 0], x=[1, 0])"]
)
def test_parameters_that_are_not_fixed(change, tmp_path):
    text = SOURCE.replace("{nu: 1}", change).replace("import Box,", "import Data, Fit, Span, Box,")
    (tmp_path / "free.py").write_text(text.replace("heaviside(u)", "heaviside(u - nu / 100)"))
    assert "Defaults" in run("explain", "free.py", "--plot", "f.png").stdout
    run("solve", "free.py", "--steps", 3, code=3)
    assert "distance" in run("verify", "runs/free", code=3).stdout


def test_files_as_people_save_them(tmp_path):
    for value in (1, 2):
        (folder := tmp_path / f"my problems {value}").mkdir()
        (folder / "constants.py").write_text(f"VALUE = {value}")
        text = (
            SOURCE.replace("nu", "ν")
            .replace("ν: 1", "ν: VALUE")
            .replace("import sympy as sp", "import sympy as sp\nfrom constants import VALUE")
        )
        (folder / "dead core.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
        assert f"ν = {value}" in run("check", folder / "dead core.py").stdout


def test_names_stay_text(tmp_path):
    z = sp.Symbol(r"$\nope$")
    f, box = sp.Function("=1+$^$")(z), Box((z, 0, 1))
    solution = solve(
        Problem(sp.Eq(f.diff(z, 2), 1), domain=box, boundary=On(box.boundary, sp.Eq(f, 0))),
        method="grid",
        out="run",
    )
    solution.plot().savefig("plot.png")
    run("export", "run", "table.csv")
    assert (tmp_path / "table.csv").read_text().startswith(r"$\nope$,'=1+")


@pytest.mark.parametrize(
    "name", ["plate", "dead_core_5d", "coulomb", "signorini", "fitzhugh_nagumo"]
)
def test_plots_use_the_problems_names(name):
    problem = shipped(name)
    figure = solve(problem, steps=1).plot()
    assert figure.subfigs[0].axes[0].get_xlabel() == problem.coordinates[0].name


def test_help_loads_nothing_heavy():
    code = "import sys, pdedsl.cli; print({'torch', 'sympy', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_check_does_not_wait_for_torch():
    code = "import sys, pdedsl.cli.problems as p; p.check(p.Path('paper')); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pdedsl.compiler.emit" in loaded
    assert "torch" not in loaded


def test_runs_that_start_together_get_their_own_folders():
    command = [sys.executable, "-m", "pdedsl", "solve", "dead_core", "--method", "grid", "--json"]
    runs = {
        nu: subprocess.Popen([*command, "--set", f"nu={nu}"], stdout=subprocess.PIPE)
        for nu in (1, 2)
    }
    for nu, process in runs.items():
        folder = json.loads(process.communicate()[0])["out"]
        assert list(load(folder).parameters.values()) == [nu]


def test_a_refused_run_leaves_no_folder(tmp_path):
    for command in ("solve", "bracket"):
        assert "no device" in run(command, "dead_core", "--device", "tpu", code=2).stderr
    assert not list((tmp_path / "runs").iterdir())


def test_output_is_utf8_in_any_locale():
    command = [sys.executable, "-m", "pdedsl", "check", "dead_core"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "∈" in output.decode("utf-8")
