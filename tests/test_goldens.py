"""Each stage of the compiler, against readable files. `make goldens` renews them."""

import pytest
import sympy as sp

from pdedsl import testing
from tests.common import ROOT, SHIPPED, H, shipped, steady, t, u, x


@pytest.mark.parametrize("name", [name for name in SHIPPED if name != "fitzhugh_nagumo"])
def test_compiled_form(name):
    testing.assert_snapshot(shipped(name), ROOT / "tests" / "goldens" / f"{name}.txt")


def test_a_change_shows_as_a_diff(tmp_path, monkeypatch):
    monkeypatch.setenv(testing.RENEW, "1")
    testing.assert_snapshot(steady(H(u)), tmp_path / "golden")
    monkeypatch.delenv(testing.RENEW)
    with pytest.raises(AssertionError, match=r"\+  u_xx ∈ 2\*H\(u\)"):
        testing.assert_snapshot(steady(2 * H(u)), tmp_path / "golden")


CLAIMS = {
    "dead_core": sp.Max(abs(x) - 0.5, 0) ** 2 / 2,
    "sqrt_dead_core": sp.Max(abs(x) - 0.5, 0) ** 4,
    "extinction": sp.Max(1 - t, 0),
    "ignition": sp.S.Zero,
    "oxygen_wave": sp.exp(sp.Max(t - x, 0)) - 1 - sp.Max(t - x, 0),
    "friction_string": sp.Max(abs(x) - 0.25, 0) ** 2 * (sp.sign(x) - x) / 3,
}


@pytest.mark.parametrize("name", CLAIMS)
def test_true_claims_pass_and_false_ones_fail(name):
    problem = shipped(name)
    testing.assert_solves(problem, {problem.unknowns[0]: CLAIMS[name]})
    with pytest.raises(AssertionError, match="misses"):
        testing.assert_solves(problem, {problem.unknowns[0]: CLAIMS[name] + 1e-3})


def test_a_claim_with_a_kink_fails():
    with pytest.raises(AssertionError, match="jumps"):
        testing.assert_solves(steady(0, value=1), {u: abs(x)})
