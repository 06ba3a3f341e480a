"""The meshes of one problem, from coarse to fine, and its solution on each."""

from functools import cached_property
from math import ceil, inf

import numpy as np
import sympy as sp
import torch
from threadpoolctl import threadpool_limits

from pdedsl.analysis.comparison import why_no_comparison
from pdedsl.analysis.data_spots import inner_places
from pdedsl.analysis.fields import Field
from pdedsl.analysis.impacts import has_impacts
from pdedsl.analysis.scale_analysis import ScaleAnalysis
from pdedsl.arrays import Array
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.compiler.operators import Channel, partial
from pdedsl.engines.grid.discretization import Discretization, Smoothing
from pdedsl.engines.grid.evolution import GridEvolution
from pdedsl.engines.grid.function import GridFunction
from pdedsl.engines.grid.grading import cell_counts, curvature_density, place_nodes
from pdedsl.engines.grid.layout import Layout
from pdedsl.engines.grid.mass import keep_mass
from pdedsl.engines.grid.mesh import Mesh
from pdedsl.engines.grid.steady import Steady
from pdedsl.engines.grid.tuning import TUNING
from pdedsl.ir.levels import evaluate
from pdedsl.numerics.bdf import NoStepError, Stepping, integrate
from pdedsl.numerics.grading import Grading
from pdedsl.numerics.newton import Newton
from pdedsl.numerics.refinement import NoSolutionError
from pdedsl.numerics.work import Work
from pdedsl.runtime.devices import on_host


class Grids:
    """With `k`, they solve the plain residual at that k. For `delay`, see `Smoothing`."""

    def __init__(
        self, compiled: CompiledProblem, work: Work, delay: float = -inf, k: float | None = None
    ) -> None:
        self.compiled = compiled
        self.system = compiled.system
        self.work = work
        self.delay = delay
        self.k = k
        self.dimension = self.system.variables.dimension
        self.ratio = TUNING.ratios[self.dimension]
        self.layout = Layout(compiled, plain=k is not None)
        self.analysis = ScaleAnalysis(compiled)
        self.scales = self.analysis.guess(self.system.span)
        self.newton = Newton(work, self.dimension)
        self.row_scalings = [self.analysis.row_scaling(b, self.scales) for b in self.layout.blocks]
        self.spots = self.analysis.details.spots
        self.unresolved: str | None = None
        if self.spots and not self.fits(2):
            self._give_up_spots()

    def _give_up_spots(self) -> None:
        """Nodes on breaks resolve layers anyway. With other spots there can be no estimate."""
        others = [spot for spot in self.spots if not spot.on_breaks]
        self.spots = tuple(others)
        if others and not self.fits(2):
            self.spots = ()
            width = min(spot.widths.min() for spot in others)
            self.unresolved = (
                f"The problem varies on a scale of {width:.1e}, which the largest meshes of the "
                "grid engine do not resolve."
            )

    def unknowns(self, index: int) -> float:
        """Without building the mesh, which may be far too large."""
        nodes = [
            np.maximum(np.diff(np.interp(ends, *counts)), self._least(index)).sum() + 1
            for axis, ends in enumerate(self._ends)
            for counts in [self._counts(index, axis, np.ones(1))]
        ]
        return float(np.prod(nodes)) * self.analysis.unknowns

    def fits(self, index: int) -> bool:
        in_space = self.unknowns(index) <= TUNING.most_unknowns[self.dimension]
        if not (self.system.span and in_space):
            return in_space
        start, end = self.system.span
        steps = cell_counts(start, end, 0, np.ones(1), self._grading(index, -1))[1, -1]
        return steps <= TUNING.most_steps

    # numpy's threads and torch's would take turns, and spin in each other's way.
    @threadpool_limits.wrap(limits=1, user_api="blas")
    def solve(self, index: int, start: Field | None, choose: bool) -> GridFunction:
        if self.system.span:
            return self._evolve(index, start, self.system.span)
        steady, state = self.steady(index, start), None
        choose = choose and (not start or steady.discrete.size <= TUNING.extreme_unknowns)
        ramps = any(use.kind == "ramp" for block in self.layout.blocks for use in block.uses)
        if choose and ramps and not why_no_comparison(self.system):
            state = steady.extreme()
        if state is None and start:
            state = steady.near(self.state(steady.discrete, start))
        if state is None and choose:
            state = steady.continued()
        if state is None:
            raise NoSolutionError(
                "Newton's method did not converge to an isolated solution, "
                f"with {steady.discrete.mesh.size} nodes."
            )
        return self.function(steady.discrete, np.zeros(0), [state])

    def _evolve(self, index: int, coarse: Field | None, span: tuple[float, float]) -> GridFunction:
        discrete = self.discretization(index, coarse)
        data = next((b for b in self.compiled.shifted if b.region.kind == "initial"), None)
        evolution = GridEvolution(discrete, self.smoothing(index), data, span[0])
        steps = TUNING.first_steps[self.dimension] * self.analysis.wavenumbers[-1]
        stepping = Stepping(
            ends=np.r_[span[0], self.analysis.details.breaks[-1], span[1]],
            steps=steps * self.ratio**index,
            grading=self._grading(index, -1),
            order=TUNING.bdf_orders[self.dimension],
            impacts=has_impacts(self.system),
        )
        try:
            frames = integrate(evolution, self.newton, stepping)
        except NoStepError as error:
            raise NoSolutionError(
                f"Newton's method converged for no time step beyond {self.compiled.coordinates[-1]}"
                f" = {error.args[0]:.6g}, with {discrete.mesh.size} nodes."
            ) from None
        return self.function(discrete, *frames)

    def mesh(self, index: int, coarse: Field | None = None) -> Mesh:
        """Uniform, or graded by a solution on a coarser mesh."""
        axes = []
        for axis, ends in enumerate(self._ends):
            density = np.ones(1)
            if isinstance(coarse, GridFunction):
                frames = np.moveaxis(coarse.values.numpy(), 2 + axis, -1)
                durations = np.gradient(coarse.times.numpy()) if self.system.span else np.ones(1)
                density = curvature_density(coarse.axes[axis], frames, durations)
            counts = self._counts(index, axis, density)
            axes.append(place_nodes(ends, counts, self._least(index), axis in self.system.periodic))
        return Mesh(tuple(axes))

    @cached_property
    def _ends(self) -> list[Array]:
        """For each axis of space, those of its layers."""
        ends = []
        for axis, (lo, hi) in enumerate(self.system.hull[: self.dimension]):
            planes = [self.layout.interfaces.planes[axis]] if self.layout.interfaces else []
            inner = inner_places([self.analysis.details.breaks[axis], *planes], lo, hi)
            ends.append(np.r_[lo, inner, hi])
        return ends

    def _least(self, index: int) -> int:
        return ceil(TUNING.layer_cells * self.ratio**index)

    def _grading(self, index: int, axis: int) -> Grading:
        return Grading(self.spots, axis, TUNING.growths[self.dimension] / self.ratio**index)

    def _counts(self, index: int, axis: int, density: Array) -> Array:
        d, (lo, hi) = self.dimension, self.system.hull[axis]
        needed = 2 * TUNING.cells_for_a_radian * self.analysis.wavenumbers[axis]
        first = np.clip(needed, TUNING.first_cells[d], TUNING.most_first_cells[d])
        cells = 2 * ceil(first * self.ratio**index / 2)
        return cell_counts(lo, hi, cells, density, self._grading(index, axis))

    def starting_values(self) -> GridFunction:
        """To have something to show, if no mesh was solved."""
        self.spots = ()
        mesh, system, v = self.mesh(0), self.system, self.system.variables
        points = np.column_stack([mesh.points(), np.zeros((mesh.size, int(v.evolves)))])
        starts = map(system.initial.get, v.values, map(sp.Float, self.scales.levels))
        frame = np.nan_to_num([evaluate(start, v.coordinates, points) for start in starts])
        times = np.linspace(*system.span, TUNING.shown_times) if system.span else np.zeros(0)
        frames = np.tile(frame, (max(len(times), 1), 1, 1)).reshape(-1, len(frame), *mesh.shape)
        return GridFunction(mesh.axes, torch.from_numpy(times), torch.from_numpy(frames))

    def discretization(self, index: int, coarse: Field | None = None) -> Discretization:
        lower = self.compiled.side == "lower"
        mesh = self.mesh(index, coarse)
        return Discretization(self.layout, self.row_scalings, self.scales, mesh, lower)

    def smoothing(self, index: int) -> Smoothing:
        fineness = self.ratio ** (2 * index)
        return Smoothing(
            TUNING.envelope_k * fineness,
            max(TUNING.least_width / fineness, TUNING.narrowest),
            frozen=bool(self.system.span),
            delay=self.delay,
            fixed_k=self.k,
            step_bound=self.compiled.one_sided,
        )

    def steady(self, index: int, coarse: Field | None = None) -> Steady:
        return Steady(self.discretization(index, coarse), self.newton, self.smoothing(index))

    def state(self, discrete: Discretization, field: Field) -> Array:
        """A steady field on the nodes."""
        channels = [Channel(u, partial((0,) * self.dimension)) for u in range(discrete.unknowns)]
        with torch.no_grad():
            parts = [
                torch.stack(field.read(p, channels))
                for p in on_host(discrete.mesh.points()).split(8192)
            ]
        return (torch.cat(parts, 1).numpy() / self.scales.sizes[:, None]).ravel()

    def function(self, discrete: Discretization, times: Array, states: list[Array]) -> GridFunction:
        values = np.empty((len(states), discrete.unknowns, discrete.mesh.size), states[0].dtype)
        while states:  # each frame is held once
            frame = states.pop().reshape(values.shape[1:])
            values[len(states)] = frame * self.scales.sizes[:, None]
        for unknown in self.layout.conserved:
            keep_mass(values[:, unknown].reshape(-1, *discrete.mesh.shape), discrete.mesh)
        frames = torch.from_numpy(values).view(*values.shape[:2], *discrete.mesh.shape)
        return GridFunction(discrete.mesh.axes, torch.from_numpy(times), frames)
