"""The compiled residual on a mesh, and its Jacobian."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pdedsl.analysis.scales import RowScaling, Scales
from pdedsl.arrays import Array
from pdedsl.compiler.operators import Channel
from pdedsl.compiler.regularization import Regularization
from pdedsl.engines.grid.layout import Layout, Patch
from pdedsl.engines.grid.mesh import Mesh
from pdedsl.engines.grid.ramps import cell_range, ramp_parameters
from pdedsl.engines.grid.tuning import TUNING
from pdedsl.numerics.bdf import BDFCoefficients
from pdedsl.numerics.linear import Linearization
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
        self.patches, self.unknowns = layout.patches(mesh), len(layout.owners)
        self.blocks = [layout.blocks[patch.index] for patch in self.patches]
        self.size, space = self.unknowns * mesh.size, len(mesh.axes)
        orders = [sum(o[space:]) for b in self.blocks for c in b.channels for o, _ in c.operator]
        self.depth = max(*orders, layout.system.variables.evolves)  # in time
        self.columns = [
            [on_host(x) for x in (*mesh.points(p.shifts)[p.nodes].T, *p.normals.T)]
            for p in self.patches
        ]
        pairs = list(zip(self.patches, self.blocks, strict=True))
        self.operators = [
            sparse.vstack([self._operator(p, c, n) for p, b in pairs for c in b.channels], "csr")
            for n in range(self.depth + 1)
        ]
        self.starts = np.cumsum([0, *(len(p.nodes) * len(b.channels) for p, b in pairs)])
        self._lay_out_slopes()

    def _operator(self, patch: Patch, channel: Channel, in_time: int) -> sparse.csr_array:
        space, total = len(self.mesh.axes), sparse.csr_array((len(patch.nodes), self.mesh.size))
        for orders, c in channel.operator:
            if sum(orders[space:]) == in_time:
                total = total + c * self.mesh.derivative(orders[:space], patch.shifts)[patch.nodes]
        place = np.eye(self.unknowns)[[channel.unknown]] * self.scales.sizes[channel.unknown]
        return sparse.kron(place, total, "csr")

    def _lay_out_slopes(self) -> None:
        """The pattern of slopes never changes: each row sees its own point's channels."""
        rows, columns = [], []
        for patch, (start, end) in zip(self.patches, pairwise(self.starts), strict=True):
            for slots in patch.slots:
                rows.append(np.resize(slots, end - start))
                columns.append(np.arange(start, end))
        row, column = np.concatenate(rows), np.concatenate(columns)
        self._order = np.argsort(row, kind="stable")
        self._pointers = np.searchsorted(row[self._order], np.arange(self.size + 1))
        self._indices = column[self._order]
        self._own = [operator[self._indices, row[self._order]] for operator in self.operators]

    def jets(self, state: Array, bdf: BDFCoefficients) -> list[Tensor]:
        """For each patch, its channels as rows."""
        values = self.operators[0] @ state
        for n, past in enumerate(bdf.history, 1):
            values += self.operators[n] @ (bdf.rate**n * state + past)
        parts = zip(self.patches, pairwise(self.starts), strict=True)
        return [torch.from_numpy(values[a:b]).view(-1, len(patch.nodes)) for patch, (a, b) in parts]

    def _inputs(self, n: int, bdf: BDFCoefficients) -> list[Tensor]:
        space = len(self.mesh.axes)
        time = [] if bdf.time is None else [on_host(bdf.time)]
        return [*self.columns[n][:space], *time, *self.columns[n][space:]]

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
        states = [self.jets(x, bdf) for x in (state, before) if x is not None and uses]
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
        channels, own = self.operators[0], self._own[0]
        for n in range(1, len(bdf.history) + 1):
            channels = channels + bdf.rate**n * self.operators[n]
            own = own + bdf.rate**n * self._own[n]

        @torch.enable_grad()
        def linearize(state: Array, steep: bool) -> Linearization:
            residual = np.empty(self.size)
            slopes: list[Tensor] = []
            for n, stacked in enumerate(self.jets(state, bdf)):
                jets = [jet.requires_grad_() for jet in stacked]
                values = programs[n](*jets, *regularizations[steep][n].inputs)
                for row, slots in zip(self.patches[n].rows, self.patches[n].slots, strict=True):
                    residual[slots] = values[row].detach().numpy() * weights[n][row]
                    seed = stacked.new_full((), weights[n][row]).expand_as(values[row])
                    slopes += torch.autograd.grad(
                        values[row], jets, seed, True, materialize_grads=True
                    )
            data = torch.cat(slopes).numpy()[self._order]
            matrix = sparse.csr_array(
                (data, self._indices, self._pointers), (self.size, channels.shape[0])
            )
            return Linearization(
                residual, matrix, channels, np.add.reduceat(data * own, self._pointers[:-1])
            )

        return linearize
