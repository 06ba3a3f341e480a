"""Files as gmsh saves them give the same domain, and a damaged one is refused with its cause."""

import pickle

import numpy as np
import pytest
import sympy as sp

from pdedsl import (
    LimitError,
    Mesh,
    On,
    Problem,
    ProblemError,
    div,
    dn,
    grad,
    laplacian,
    load,
    solve,
)
from tests.common import ROOT, x, y

z = sp.Symbol("z", real=True)
MESHES = ROOT / "tests" / "meshes"
WALLS = sorted(path.name for path in MESHES.glob("wall-*.msh"))


def wall(path, coordinates=(x, y)):
    """u is 0, 1/21 and 1 at x = 0, 1 and 2, and linear between them."""
    u, mesh = sp.Function("u")(*coordinates), Mesh(path, coordinates)
    k, ends = (
        20 * mesh.indicator("steel") + mesh.indicator("wool"),
        [mesh.part("hot"), mesh.part("cold")],
    )
    return Problem(
        sp.Eq(div(k * grad(u, *coordinates), *coordinates), 0),
        domain=mesh,
        boundary=[
            On(ends[0], sp.Eq(u, 0)),
            On(ends[1], sp.Eq(u, 1)),
            On(mesh.boundary - ends[0] - ends[1], sp.Eq(dn(u), 0)),
        ],
    )


def assert_is_the_wall(solution, accuracy=1e-7):
    places, (u,) = np.linspace(0, 2, 9), solution.problem.unknowns
    values = solution.evaluate(u, x=places, **{c.name: 0.3 for c in u.args[1:]})
    assert values == pytest.approx(np.interp(places, [0, 1, 2], [0, 1 / 21, 1]), abs=accuracy)


@pytest.mark.parametrize("name", WALLS)
def test_each_way_to_save_gives_the_same_wall(name):
    assert_is_the_wall(solve(wall(MESHES / name), method="fem"))


def test_hexahedra_and_prisms():
    assert_is_the_wall(solve(wall(MESHES / "solid-wall.msh", (x, y, z)), method="fem"))


@pytest.mark.parametrize("name", ["wall-2.2.msh", "wall-4.2.msh"])
def test_line_endings_and_a_byte_order_mark_change_nothing(name, tmp_path):
    text = (MESHES / name).read_bytes()
    (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert Mesh(tmp_path / name, (x, y)) == Mesh(MESHES / name, (x, y))


def test_cells_of_second_order_stay_curved():
    u, disc = sp.Function("u")(x, y), Mesh(MESHES / "disc.msh", (x, y))
    problem = Problem(
        sp.Eq(-laplacian(u, x, y), 4), domain=disc, boundary=On(disc.boundary, sp.Eq(u, 0))
    )
    values = solve(problem, method="classical").evaluate(
        u, x=[0, 0.995 * 0.6, 0.8], y=[0, 0.995 * 0.8, 0.8]
    )
    assert values == pytest.approx([1, 1 - 0.995**2, np.nan], abs=3e-4, nan_ok=True)


def test_the_network_takes_materials():
    solution = solve(wall(MESHES / "wall-4.2.msh"), method="pinn")
    assert solution.converged
    assert_is_the_wall(solution, 3e-3)


def test_a_stored_solution_needs_no_mesh_file(tmp_path):
    (file := tmp_path / "wall.msh").write_bytes((MESHES / "wall-mixed.msh").read_bytes())
    solution = solve(wall(file), method="fem", out=tmp_path / "run")
    file.unlink()
    assert_is_the_wall(load(tmp_path / "run"))
    assert_is_the_wall(pickle.loads(pickle.dumps(solution)))
    assert_is_the_wall(solve(load(tmp_path / "run").problem, method="fem"))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("wall-4.2", lambda data: data[: len(data) // 2], "cut short"),
        ("wall-4.2-binary", lambda data: data[:-200], "cut short"),
        ("wall-4.2-binary", lambda data: data.replace(b"\n", b"\r\n"), "line endings"),
        ("wall-4.2", lambda data: data.replace(b"4.2 0", b"5.0 0"), "version"),
        (
            "wall-4.2",
            lambda data: data.replace(b"$Nodes\n", b"$Nodes\n9999999999"),
            "fewer entries",
        ),
        ("wall-2.2", lambda data: data.replace(b"\n1 0 0 0", b"\n999 0 0 0"), "does not list"),
        ("wall-2.2", lambda data: data.replace(b"\n1 0 0 0", b"\n1 nan 0 0"), "not finite"),
        ("wall-2.2", lambda data: data.replace(b"\n1 0 0 0", b"\n1 0 0 1"), "plane"),
        ("wall-2.2", lambda data: data.replace(b"\n1 0 0 0", b"\n1 0.9 0.8 0"), "overlap"),
        ("wall-2.2", lambda data: data.replace(b"\n1 0 0 0", b"\n1 0,0 0 0"), "numbers"),
        ("wall-2.2", lambda data: b"Point(1) = {0, 0, 0};", "no .MeshFormat"),
        ("order-3", bytes, "order 1 and 2"),
        ("unjoined", bytes, "share no nodes"),
        ("ball", bytes, "in 3 dimensions"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, change, cause, tmp_path):
    (tmp_path / "bad.msh").write_bytes(change((MESHES / f"{name}.msh").read_bytes()))
    with pytest.raises(ProblemError, match=cause):
        Mesh(tmp_path / "bad.msh", (x, y))


@pytest.mark.parametrize("name", ["wall-2.2-binary", "wall-4.2-binary", "wall-4.0", "wall-2.2"])
def test_no_damage_gives_a_raw_error(name, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(150):
        data = bytearray((MESHES / f"{name}.msh").read_bytes())
        data[rng.integers(len(data))] = rng.choice([*b"0179- \n", 0, 255, 127])
        (tmp_path / "bad.msh").write_bytes(data)
        try:
            Mesh(tmp_path / "bad.msh", (x, y))
        except ProblemError:
            refused += 1
    assert refused > 30


def test_names_and_sizes_are_checked(tmp_path):
    mesh = Mesh(MESHES / "wall-4.2.msh", (x, y))
    with pytest.raises(ProblemError, match=r"\['cold', 'hot'\]"):
        mesh.part("inlet")
    with pytest.raises(ProblemError, match="'steel', 'wool'"):
        mesh.indicator("hot")
    with pytest.raises(ProblemError, match="Cannot read"):
        Mesh(tmp_path / "none.msh", (x, y))
    with (tmp_path / "huge.msh").open("wb") as file:
        file.truncate(2**26 + 1)
    with pytest.raises(LimitError):
        Mesh(tmp_path / "huge.msh", (x, y))
