"""The compiled residual on a mesh, and its Jacobian."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pdedsl.analysis.scales import RowScaling, Scales
from pdedsl.arrays import Array
from pdedsl.compiler.regularization import Regularization
from pdedsl.engines.grid.channels import ChannelMatrices, Site
from pdedsl.engines.grid.divergences import Divergences
from pdedsl.engines.grid.layout import Layout
from pdedsl.engines.grid.means import Volumes
from pdedsl.engines.grid.mesh import Mesh
from pdedsl.engines.grid.ramps import cell_range, ramp_parameters
from pdedsl.engines.grid.tuning import TUNING
from pdedsl.numerics.bdf import BDFCoefficients
from pdedsl.numerics.linear import Jacobian, Linearization
from pdedsl.numerics.newton import Linearize
from pdedsl.runtime.devices import on_host


@dataclass(frozen=True)
class Smoothing:
    """How far the graphs are regularized on one mesh.

    `envelope_k` is for cusps, in natural units, unless `fixed_k` gives it in the problem's own.
    A ramp is `least_width` wide at least, in sizes of its argument. A `frozen` one is constant
    during a Newton solve, and until the time `delay` it takes the other envelope.
    With `step_bound`, a cusp's k is tied to the time step: a long one would hold an unstable state.
    """

    envelope_k: float
    least_width: float
    frozen: bool
    delay: float = -np.inf
    fixed_k: float | None = None
    step_bound: bool = False


class Discretization:
    """A state is one vector: the first unknown at all nodes, then the second, each in its size."""

    def __init__(
        self,
        layout: Layout,
        row_scalings: Sequence[RowScaling],
        scales: Scales,
        mesh: Mesh,
        lower: bool,
    ) -> None:
        self.layout = layout
        self.row_scalings = row_scalings
        self.scales = scales
        self.mesh = mesh
        self.lower = lower
        self.patches = layout.patches(mesh)
        self.unknowns = len(layout.owners)
        self.size = self.unknowns * mesh.size
        space, balances = len(mesh.axes), layout.balances
        operators = [c.operator for block in layout.blocks for c in block.channels]
        orders = [sum(o[space:]) for operator in operators for o, _ in operator]
        self.depth = max(*orders, layout.system.variables.evolves)  # in time
        blocks = [balances.block, *layout.blocks[1:]] if balances else layout.blocks
        self.blocks = [blocks[patch.index] for patch in self.patches]
        pairs = zip(self.patches, self.blocks, strict=True)
        sites = [Site(block.channels, patch.nodes, patch.shifts) for patch, block in pairs]
        self.channels = ChannelMatrices(sites, mesh, scales.sizes, self.depth)
        self.points = [mesh.points(patch.shifts)[patch.nodes] for patch in self.patches]
        self.columns = [
            [on_host(x) for x in (*points.T, *patch.normals.T)]
            for points, patch in zip(self.points, self.patches, strict=True)
        ]
        self.volumes: dict[int, Volumes] = {}
        for n, patch in enumerate(self.patches):
            if balances and patch.index == 0:
                corners = mesh.extents(patch.shifts, patch.nodes)
                self.volumes[n] = Volumes(
                    balances.coefficients, layout.interfaces, mesh, self.points[n], corners
                )
        self.divergences = None
        if balances and balances.terms:
            self.divergences = Divergences(
                balances, self.patches, layout.interfaces, mesh, scales.sizes, self.depth
            )
        self._lay_out_slopes()

    def _lay_out_slopes(self) -> None:
        """The pattern of slopes never changes: each row sees its own point's channels."""
        rows, columns = [], []
        for patch, (start, end) in zip(self.patches, pairwise(self.channels.starts), strict=True):
            for slots in patch.slots:
                rows.append(np.resize(slots, end - start))
                columns.append(np.arange(start, end))
        row, column = np.concatenate(rows), np.concatenate(columns)
        self._order = np.argsort(row, kind="stable")
        self._pointers = np.searchsorted(row[self._order], np.arange(self.size + 1))
        self._indices = column[self._order]
        self._rows = row[self._order]

    @cached_property
    def _own(self) -> list[Array]:
        """For each slope, its channel's entry in the column of the row's own unknown."""
        return [matrix[self._indices, self._rows] for matrix in self.channels.in_time]

    def _inputs(self, n: int, bdf: BDFCoefficients) -> list[Tensor]:
        space = len(self.mesh.axes)
        time = [] if bdf.time is None else [on_host(bdf.time)]
        means = self.volumes[n].inputs(bdf.time) if n in self.volumes else []
        return [*self.columns[n][:space], *time, *self.columns[n][space:], *means]

    def _on_mesh(self, bdf: BDFCoefficients) -> Scales:
        steps = [axis.period / axis.cells / 2 for axis in self.mesh.axes]
        return replace(self.scales, lengths=np.array([*steps, 1 / bdf.rate] if bdf.rate else steps))

    def row_weights(self, bdf: BDFCoefficients) -> list[Array]:
        """For each patch, what makes its rows about as large as a change of the state."""
        scales = self._on_mesh(bdf)
        return [1 / self.row_scalings[patch.index].row_sizes(scales) for patch in self.patches]

    def _regularizations(
        self, state: Array, bdf: BDFCoefficients, smoothing: Smoothing, before: Array | None
    ) -> dict[bool, list[Regularization[Tensor]]]:
        """For each patch, with a steep k in the proximal residuals (True) and with a gentle one."""
        found: dict[bool, list[Regularization[Tensor]]] = {True: [], False: []}
        ramps, fine = self._ramps(state, bdf, smoothing, before), self._on_mesh(bdf)
        for n, (patch, block) in enumerate(zip(self.patches, self.blocks, strict=True)):
            scaling = self.row_scalings[patch.index]
            steep_k, natural_k = scaling.natural_k(fine), scaling.natural_k(self.scales)
            envelope_k = natural_k * smoothing.envelope_k
            if smoothing.step_bound and bdf.rate:
                lengths = np.append(self.scales.lengths[:-1], 4 / bdf.rate)
                envelope_k = scaling.natural_k(replace(self.scales, lengths=lengths))
            if smoothing.fixed_k:
                envelope_k = np.full(len(natural_k), smoothing.fixed_k)
            for steep, proximal_k in ((True, steep_k), (False, TUNING.gentle_k * natural_k)):
                k = {"proximal": proximal_k, "complementarity": steep_k, "envelope": envelope_k}
                pairs = [
                    ramps.get((n, m)) or (k[use.kind][m], 0.0) for m, use in enumerate(block.uses)
                ]
                found[steep].append(Regularization(*zip(*pairs, strict=True)).map(on_host))
        return found

    def _ramps(
        self, state: Array, bdf: BDFCoefficients, smoothing: Smoothing, before: Array | None
    ) -> dict[tuple[int, int], tuple[Array, Array]]:
        uses = [
            (n, m)
            for n, b in enumerate(self.blocks)
            for m, use in enumerate(b.uses)
            if use.kind == "ramp"
        ]
        states = [self.channels.values(x, bdf) for x in (state, before) if x is not None and uses]
        ramps = {}
        for n, m in uses:
            patch, block, inputs = self.patches[n], self.blocks[n], self._inputs(n, bdf)
            now, *earlier = (block.arguments(*inputs, *jets[n])[m].numpy() for jets in states)
            spread = np.full(self.mesh.size, np.nan)
            spread[patch.nodes] = now
            spread = cell_range(spread.reshape(self.mesh.shape)).ravel()[patch.nodes]
            spread = np.hypot(spread, now - earlier[0]) if earlier else spread
            least = (
                smoothing.least_width
                * self.row_scalings[patch.index].argument_sizes(self.scales)[m]
            )
            height = block.heights(*inputs, *states[0][n])[m].numpy()
            least *= -1 if bdf.time is not None and bdf.time < smoothing.delay else 1
            ramps[n, m] = ramp_parameters(now, height, spread, least, self.lower, smoothing.frozen)
        return ramps

    def equations(
        self, bdf: BDFCoefficients, smoothing: Smoothing, near: Array, before: Array | None = None
    ) -> Linearize:
        """Ramps are fitted to the state `near`, and cover the change since `before`."""
        regularizations = self._regularizations(near, bdf, smoothing, before)
        programs = [b.program.partial(*self._inputs(n, bdf)) for n, b in enumerate(self.blocks)]
        weights = self.row_weights(bdf)
        channels = self.channels.jacobian(bdf)
        divergences = self.divergences.at(bdf) if self.divergences else None
        sums = self._sums(bdf, weights) if len(self.mesh.axes) > 1 and bdf.rate else None

        @torch.enable_grad()
        def linearize(state: Array, steep: bool) -> Linearization:
            flows, flux_slopes = divergences(state) if divergences else np.zeros((2, 0))
            residual, flow_slopes = np.empty(self.size), np.zeros(len(flows))
            slopes: list[Tensor] = []
            for n, stacked in enumerate(self.channels.values(state, bdf)):
                patch, places = self.patches[n], self._flow_places[n]
                own = [stacked.new_zeros(()) if at is None else on_host(flows[at]) for at in places]
                inputs = [x.requires_grad_() for x in (*stacked, *own)]
                values = programs[n](*inputs, *regularizations[steep][n].inputs)
                for row, slots in zip(patch.rows, patch.slots, strict=True):
                    residual[slots] = values[row].detach().numpy() * weights[n][row]
                    seed = stacked.new_full((), weights[n][row]).expand_as(values[row])
                    found = torch.autograd.grad(
                        values[row], inputs, seed, True, materialize_grads=True
                    )
                    slopes += found[: len(stacked)]
                    for at, slope in zip(places, found[len(stacked) :], strict=True):
                        if at is not None:
                            flow_slopes[at] += slope.numpy()
            data = torch.cat([on_host([]), *slopes]).numpy()[self._order]
            finite = bool(np.isfinite(data.sum() + flow_slopes.sum() + flux_slopes.sum()))
            return Linearization(
                residual, finite, partial(assemble, data, flow_slopes, flux_slopes), sums
            )

        def assemble(data: Array, flow_slopes: Array, flux_slopes: Array) -> Jacobian:
            shape = (self.size, channels.shape[0])
            pointwise = sparse.csr_array((data, self._indices, self._pointers), shape)
            if not self.divergences:
                return Jacobian([pointwise, channels], partial(diagonal, data))
            spread = self._flow_rows.copy()
            spread.data = flow_slopes[spread.indices]
            matrix = pointwise @ channels + spread @ self.divergences.jacobian(flux_slopes, bdf)
            return Jacobian([matrix], matrix.diagonal)

        def diagonal(data: Array) -> Array:
            own = sum(bdf.rate**n * entries for n, entries in enumerate(self._own))
            return np.add.reduceat(data * own, self._pointers[:-1])

        return linearize

    @cached_property
    def _flow_places(self) -> list[list[slice | None]]:
        """For each patch, where each of its block's divergences is. None for another patch's."""
        if not self.divergences:
            return [[] for _ in self.patches]
        pairs = list(zip(self.divergences.patches, pairwise(self.divergences.starts), strict=True))
        return [
            [slice(*ends) if owner is patch else None for owner, ends in pairs if patch.index == 0]
            for patch in self.patches
        ]

    @cached_property
    def _flow_rows(self) -> sparse.csr_array:
        """A 1 in the row of the system that each value of a divergence enters."""
        assert self.divergences and self.layout.balances
        pairs = zip(self.layout.balances.terms, self.divergences.patches, strict=True)
        slots = np.concatenate([patch.slots[patch.rows.index(term.row)] for term, patch in pairs])
        return sparse.eye_array(self.size, format="csr")[:, slots]

    def _sums(self, bdf: BDFCoefficients, weights: list[Array]) -> Array | None:
        """For each equation that may conserve something, its integral as a sum over the rows."""
        layout, sums = self.layout, []
        for n, patch in enumerate(self.patches):
            for row, slots in zip(patch.rows, patch.slots, strict=True):
                if patch.index == 0 and layout.owners[row] in layout.conserved:
                    sums.append(np.zeros(self.size))
                    sums[-1][slots] = self._sizes[n] / weights[n][row]
                    if layout.balances and (density := layout.balances.densities.get(row)):
                        sums[-1][slots] *= density(*self._inputs(n, bdf))[0].numpy()
        return np.array(sums) if sums else None

    @cached_property
    def _sizes(self) -> list[Array]:
        """Of the control volumes of each patch."""
        corners = [self.mesh.extents(patch.shifts, patch.nodes) for patch in self.patches]
        return [(hi - lo).prod(1) for lo, hi in corners]
