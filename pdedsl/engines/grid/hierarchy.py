"""The meshes of one problem, from coarse to fine, and its solution on each."""

from math import ceil, inf

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pdedsl.analysis.comparison import why_no_comparison
from pdedsl.analysis.fields import Field
from pdedsl.analysis.scale_analysis import ScaleAnalysis
from pdedsl.arrays import Array
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.compiler.operators import Channel, partial
from pdedsl.engines.grid.discretization import Discretization, Smoothing
from pdedsl.engines.grid.evolution import GridEvolution
from pdedsl.engines.grid.function import GridFunction
from pdedsl.engines.grid.grading import curvature_density, place_nodes
from pdedsl.engines.grid.layout import Layout
from pdedsl.engines.grid.mass import keep_mass
from pdedsl.engines.grid.mesh import Mesh
from pdedsl.engines.grid.steady import Steady
from pdedsl.engines.grid.tuning import TUNING
from pdedsl.numerics.bdf import NoStepError, integrate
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

    def unknowns(self, index: int) -> int:
        return self.mesh(index).size * self.analysis.unknowns

    def fits(self, index: int) -> bool:
        return self.unknowns(index) <= TUNING.most_unknowns[self.dimension]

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
                "The grid engine finds no isolated solution: Newton's method does not converge.",
                "Check that there is one. Fluxes on the whole boundary leave none, or many.",
            )
        return self.function(steady.discrete, np.zeros(0), [state])

    def _evolve(self, index: int, coarse: Field | None, span: tuple[float, float]) -> GridFunction:
        discrete = self.discretization(index, coarse)
        data = next((b for b in self.compiled.shifted if b.region.kind == "initial"), None)
        evolution = GridEvolution(discrete, self.smoothing(index), data, span[0])
        steps = TUNING.first_steps[self.dimension] * self.analysis.wavenumbers[-1]
        order = TUNING.bdf_orders[self.dimension]
        try:
            frames = integrate(evolution, self.newton, span, steps * self.ratio**index, order)
        except NoStepError as error:
            raise NoSolutionError(
                "The grid engine finds no step beyond "
                f"{self.compiled.coordinates[-1]} = {error.args[0]:.6g}.",
                "Check whether the solution blows up there, or a term loses its value.",
            ) from None
        return self.function(discrete, *frames)

    def mesh(self, index: int, coarse: Field | None = None) -> Mesh:
        """Uniform, or graded by a solution on a coarser mesh."""
        d, axes = self.dimension, []
        for axis, (lo, hi) in enumerate(self.analysis.ranges(None)[:d]):
            needed = 2 * TUNING.cells_for_a_radian * self.analysis.wavenumbers[axis]
            first = np.clip(needed, TUNING.first_cells[d], TUNING.most_first_cells[d])
            cells = 2 * ceil(first * self.ratio**index / 2)
            least = ceil(TUNING.layer_cells * self.ratio**index)
            density = np.ones(1)
            if isinstance(coarse, GridFunction):
                frames = np.moveaxis(coarse.values.numpy(), 2 + axis, -1)
                durations = np.gradient(coarse.times.numpy()) if self.system.span else np.ones(1)
                density = curvature_density(coarse.axes[axis], frames, durations)
            ends = np.r_[
                lo, self.layout.interfaces.planes[axis] if self.layout.interfaces else [], hi
            ]
            axes.append(place_nodes(ends, density, cells, least, axis in self.system.periodic))
        return Mesh(tuple(axes))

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
