from itertools import pairwise

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from pdedsl import Graph, InfiniteEnvelopeError, pasch_hausdorff
from tests.common import H, N, Sgn, s

S = np.linspace(-3, 3, 241)
Y = np.linspace(-24, 24, 19_201)
quarters = st.integers(-8, 8).map(lambda n: sp.Rational(n, 4))


def values(expr, at=S):
    with np.errstate(all="ignore"):
        return sp.lambdify(s, expr, ["scipy", "numpy"])(at) * np.ones(len(at))


def brute(expr, k, sign=1):
    """Both sides of each point of Y count, as they do for a filled jump."""
    heights = np.minimum(*(sign * values(expr, Y + side * 1e-13) for side in (-1, 1)))
    return sign * (heights + k * np.abs(S[:, None] - Y)).min(1)


@st.composite
def piecewise(draw):
    cuts = sorted(draw(st.sets(quarters, min_size=1, max_size=3)))
    inner = [
        (
            draw(quarters)
            + draw(quarters) * s
            + draw(quarters) * draw(st.sampled_from([0, s**2, sp.sqrt(s - a)])),
            s < b,
        )
        for a, b in pairwise(cuts)
    ]
    first, last = (draw(quarters) + draw(quarters) * s / 4 for _ in range(2))
    return sp.Piecewise((first, s < cuts[0]), *inner, (last, True))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(piecewise(), st.sampled_from([1, 3, 10]), st.sampled_from([1, -1]))
def test_envelopes_against_brute_force(expr, k, sign):
    graph, side = Graph.from_expr(expr, s), "lower" if sign > 0 else "upper"
    f_k, f_2k = (values(pasch_hausdorff(graph, slope, side)) for slope in (k, 2 * k))
    np.testing.assert_allclose(f_k, brute(expr, k, sign), atol=2e-2)
    assert (np.abs(np.diff(f_k)) <= k * np.diff(S) + 1e-9).all()
    assert (sign * f_k <= sign * f_2k + 1e-9).all()
    assert (sign * f_2k <= sign * values(expr) + 1e-9).all()


@pytest.mark.parametrize(
    ("graph", "known"),
    [
        (H, np.clip(4 * S, 0, 1)),
        (-H, -np.clip(1 + 4 * S, 0, 1)),
        (Sgn, np.clip(4 * S - 1, -1, 1)),
        (Graph.from_expr(sp.sqrt(sp.Max(s, 0)), s), np.minimum(4 * S.clip(0), S.clip(0) ** 0.5)),
    ],
)
def test_known_envelopes_with_symbolic_k(graph, known):
    k = sp.Symbol("k")
    np.testing.assert_allclose(values(pasch_hausdorff(graph, k).subs(k, 4)), known, atol=1e-12)


def test_symbolic_threshold():
    a = sp.Symbol("a")
    f_k = pasch_hausdorff(Graph(s, (0, s < a), (sp.Interval(0, 2), sp.Eq(s, a)), (2, s > a)), 4)
    np.testing.assert_allclose(values(f_k.subs(a, 1)), np.clip(4 * (S - 1), 0, 2), atol=1e-12)


def test_numerical_envelope():
    expr = sp.Piecewise((0, s < 0), (2 + sp.sin(5 * s) * sp.exp(-s / 3), True))
    f_k = pasch_hausdorff(Graph.from_expr(expr, s), 2)
    np.testing.assert_allclose(values(f_k), brute(expr, 2), atol=3e-5)


@pytest.mark.parametrize("graph", [Graph(s, (s**3 - s, True)), Graph(s, (5 * s, True)), N(0)])
def test_infinite_envelopes_are_reported(graph):
    with pytest.raises(InfiniteEnvelopeError, match="-oo"):
        pasch_hausdorff(graph, 4)
