"""Which value of a graph a solution uses, and on which side of its thresholds it lies."""

from typing import Any

import numpy as np
import sympy as sp
import torch

from pdedsl.compiler.collapse import fitted_channels, plain_channels
from pdedsl.compiler.emit import Program
from pdedsl.errors import ProblemError
from pdedsl.field import Field
from pdedsl.language.form import Form, Statement
from pdedsl.language.geometry import Array, Mask
from pdedsl.language.graph import bounds
from pdedsl.language.lower import translate_set
from pdedsl.language.printing import show
from pdedsl.language.terms import SetExpr, Term
from pdedsl.scaling.places import Place
from pdedsl.scaling.survey import DOUBLE

SAMPLE = 4096
THIN = 0.02  # a contact set below this share of the points is a front
NOISE = 10  # a side counts if the argument goes there by so many times its error

Where = tuple[Statement, Term, sp.Expr]


def _shape(term: Term) -> tuple[Any, ...]:
    graph = term.graph
    return (
        term.argument,
        graph.thresholds,
        [v.xreplace({graph.variable: sp.Symbol("s")}) for v in graph.values],
    )


def graph_terms(form: Form) -> list[Where]:
    return [
        (s, term, sp.S.One)
        for s in form.statements
        for term in s.expr.terms
        if term.graph.thresholds
    ]


def find_term(form: Form, wanted: SetExpr | None) -> Where:
    """The place of f(u) in the problem, and the factor that the user has put before it."""
    places, given = graph_terms(form), SetExpr(sp.S.Zero)
    if wanted is None and len(places) == 1:
        return places[0]
    if wanted is not None:
        given = translate_set(wanted, form.variables, "the term")
    for own in given.terms if len(given.terms) == 1 and given.single == 0 else ():
        mirrored = Term(own.coefficient, own.graph.reflected(), -own.argument)
        for statement, term, _ in places:
            if _shape(term) in (_shape(own), _shape(mirrored)):
                return statement, term, own.coefficient
    names = [f"{term.graph.name}({show(term.argument)})" for _, term, _ in places]
    raise ProblemError(
        f"{'No term' if wanted is None else wanted} names one of the problem's graph terms.",
        f"Give one of {names}, as the problem states it." if names else "The problem has none.",
    )


class Selector:
    """The equation asks for a value d of the graph. On a threshold it gets it, within the jump.

    Whether a point is on a threshold is weighed: how far the argument is from it, in units of
    its error, against how far d is from the value beside the jump, in units of the jump.
    """

    def __init__(self, form: Form, field: Field, place: Where, error: float) -> None:
        self.form, self.field, v = form, field, form.variables
        self.statement, term, factor = place
        graph, expr = term.graph, self.statement.expr
        rest = expr.single + sum(
            t.coefficient * t.graph.selection(t.argument) for t in expr.terms if t is not term
        )
        rows = [factor, term.argument, -rest / term.coefficient, graph.selection(term.argument)]
        for at, value, sides in zip(graph.thresholds, graph.values[1::2], graph.sides, strict=True):
            ends = bounds(value) if value is not sp.EmptySet else (sp.nan, sp.nan)
            rows += [at, *ends, *(sp.nan if side is None else side for side in sides)]
        channels = plain_channels(v.jets_in(*map(sp.sympify, rows)), v) | fitted_channels(rows, v)
        self.channels, self.program = (
            list(channels.values()),
            Program([*v.coordinates, *v.normals, *channels], rows),
        )
        rising = [at for at, height in term.jumps if not height.is_negative]
        jumps = {at for at, _ in term.jumps}
        holds = self.statement.resisting[expr.terms.index(term)]
        self.sticks = np.array(
            [at not in jumps or (holds and at in rising) for at in graph.thresholds]
        )
        self._calibrate(error)

    def _calibrate(self, error: float) -> None:
        form, region = self.form, self.statement.region
        batch = Place(region, form.window, form.variables.family, form.span, DOUBLE).uniform(
            SAMPLE, np.random.default_rng(0)
        )
        points = torch.stack(batch.coordinates, 1).numpy()
        _, argument, asked, _, at, lo, hi, _, _ = self._read(points)
        self.error = np.clip(error, 1e-7, 0.01) * np.sqrt(
            np.nanmean(np.square(argument - at), 1, keepdims=True)
        )
        self.error = np.maximum(self.error, 1e-300)
        self.heights = np.nanmean(
            np.where(
                (hi > lo) & np.isfinite(hi - lo),
                hi - lo,
                np.nanquantile(np.abs(asked), 0.95) + 1e-300,
            ),
            1,
            keepdims=True,
        )
        reach = [np.nanmax(side * (argument - at), 1, keepdims=True) for side in (-1, 1)]
        self.visits = [far > NOISE * self.error for far in reach]
        self.thin = (np.maximum(*self.sides(points)) <= 0).mean(1) < THIN

    @torch.no_grad()
    def _read(self, points: Array) -> list[Array]:
        """Four rows for all thresholds, and then five with one row for each."""
        normals = np.zeros((len(points), self.form.variables.dimension))
        if isinstance(self.statement.region, tuple) and self.form.geometry:
            normals = self.form.geometry.normals(
                self.statement.region, points[:, : normals.shape[1]]
            )
        own = torch.from_numpy(points)
        values = self.program(
            *own.unbind(1),
            *torch.from_numpy(normals).unbind(1),
            *self.field.jets(own, self.channels),
        )
        table = np.stack([value.expand(len(points)).numpy() for value in values]) + 0 * normals.sum(
            1
        )
        return [*table[:4], *(table[4 + n :: 5] for n in range(5))]

    def sides(self, points: Array) -> list[Array]:
        """For below and for above each threshold, a function that is positive where it is so."""
        _, argument, asked, _, at, lo, hi, *beside = self._read(points)
        pull = [
            np.abs(np.clip(asked, lo, hi) - value) / self.heights * self.sticks[:, None]
            for value in beside
        ]
        return [
            np.where(
                visits & ~np.isnan(value), side * (argument - at) / self.error - weight, -np.inf
            )
            + 0 * argument
            for side, weight, visits, value in zip((-1, 1), pull, self.visits, beside, strict=True)
        ]

    def levels(self, points: Array) -> Array:
        """Rows whose zeros make up the free boundary."""
        below, above = self.sides(points)
        fronts = self.thin & np.isfinite(below + above).any(1)
        with np.errstate(invalid="ignore"):
            rows = np.vstack([(above - below)[fronts], below[~fronts], above[~fronts]])
        return np.where(np.isfinite(rows), rows, np.nan)

    def contact(self, points: Array) -> Mask:
        return (np.maximum(*self.sides(points)) <= 0).any(0)

    def selection(self, points: Array) -> Array:
        factor, _, asked, value, _, lo, hi, _, _ = self._read(points)
        for n, on in enumerate(np.maximum(*self.sides(points)) <= 0):
            value = np.where(on & ~np.isnan(asked), np.clip(asked, lo[n], hi[n]), value)
        return factor * value
