"""The compiled residual on a mesh, and its Jacobian."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pdedsl.compiler.operators import Channel
from pdedsl.devices import on_host
from pdedsl.grid.layout import Layout, Patch
from pdedsl.grid.mesh import Mesh
from pdedsl.grid.ramps import cell_range, ramp_knobs
from pdedsl.language.geometry import Array
from pdedsl.scaling.scales import Gauge, Units

GENTLE = 0.01

Knobs = list[list[Tensor]]


@dataclass(frozen=True)
class Moment:
    """At `time`, the n-th time derivative of a state X is rate**n * X + past[n - 1]."""

    time: float | None = None
    rate: float = 0.0
    past: Sequence[Array] = ()


@dataclass(frozen=True)
class Sharpness:
    """`envelope` is k for cusps, in natural units. `hair` is a ramp's least width, in sizes."""

    envelope: float
    hair: float
    frozen: bool
    delay: float = -np.inf
    k: float | None = None
    paced: bool = False


@dataclass(frozen=True)
class Linear:
    """A residual, and its Jacobian as slopes @ channels. Rows are scaled to the unknowns' sizes."""

    residual: Array
    slopes: sparse.csr_array
    channels: sparse.csr_array
    diagonal: Array

    @cached_property
    def jacobian(self) -> sparse.csr_array:
        return self.slopes @ self.channels


class System:
    """A state is one vector: the first unknown at all nodes, then the second, each in its size."""

    def __init__(
        self, layout: Layout, gauges: Sequence[Gauge], units: Units, mesh: Mesh, lower: bool
    ) -> None:
        self.layout = layout
        self.gauges = gauges
        self.units = units
        self.mesh = mesh
        self.lower = lower
        self.patches, self.unknowns = layout.patches(mesh), len(layout.owners)
        self.blocks = [layout.blocks[patch.index] for patch in self.patches]
        self.size, space = self.unknowns * mesh.size, len(mesh.lines)
        self.depth = max(
            sum(o[space:]) for b in self.blocks for c in b.channels for o, _ in c.operator
        )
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
        space, total = len(self.mesh.lines), sparse.csr_array((len(patch.nodes), self.mesh.size))
        for orders, c in channel.operator:
            if sum(orders[space:]) == in_time:
                total = total + c * self.mesh.derivative(orders[:space], patch.shifts)[patch.nodes]
        place = np.eye(self.unknowns)[[channel.unknown]] * self.units.sizes[channel.unknown]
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

    def jets(self, state: Array, moment: Moment) -> list[Tensor]:
        """For each patch, its channels as rows."""
        values = self.operators[0] @ state
        for n, past in enumerate(moment.past, 1):
            values += self.operators[n] @ (moment.rate**n * state + past)
        parts = zip(self.patches, pairwise(self.starts), strict=True)
        return [torch.from_numpy(values[a:b]).view(-1, len(patch.nodes)) for patch, (a, b) in parts]

    def _inputs(self, n: int, moment: Moment) -> list[Tensor]:
        space = len(self.mesh.lines)
        time = [] if moment.time is None else [on_host(moment.time)]
        return [*self.columns[n][:space], *time, *self.columns[n][space:]]

    def _on_mesh(self, moment: Moment) -> Units:
        steps = [line.period / line.cells / 2 for line in self.mesh.lines]
        return replace(
            self.units, lengths=np.array([*steps, 1 / moment.rate] if moment.rate else steps)
        )

    def row_weights(self, moment: Moment) -> list[Array]:
        """For each patch, what makes its rows about as large as a change of the state."""
        units = self._on_mesh(moment)
        return [1 / self.gauges[patch.index].row_sizes(units) for patch in self.patches]

    def knobs(
        self, state: Array, moment: Moment, sharpness: Sharpness, before: Array | None = None
    ) -> tuple[Knobs, Knobs]:
        """Two sets of k, with steep and with gentle shifts. Ramps cover the change since `before`.

        Steep shifts guess well from afar. Gentle ones never leap a jump, and so do not cycle.
        """
        sets: tuple[Knobs, Knobs] = [], []
        ramps, fine = self._ramps(state, moment, sharpness, before), self._on_mesh(moment)
        for n, (patch, block) in enumerate(zip(self.patches, self.blocks, strict=True)):
            steep, natural = (self.gauges[patch.index].slopes(u) for u in (fine, self.units))
            for knobs, shifts in zip(sets, (steep, GENTLE * natural), strict=True):
                k = {"shift": shifts, "wall": steep, "envelope": natural * sharpness.envelope}
                if (
                    sharpness.paced and moment.rate
                ):  # a long implicit step would hold an unstable state
                    lengths = np.append(self.units.lengths[:-1], 4 / moment.rate)
                    k["envelope"] = self.gauges[patch.index].slopes(
                        replace(self.units, lengths=lengths)
                    )
                if sharpness.k:
                    k["envelope"] = np.full(len(natural), sharpness.k)
                pairs = [
                    ramps.get((n, m)) or (k[use.kind][m], 0.0) for m, use in enumerate(block.uses)
                ]
                values = [x for part in zip(*pairs, strict=True) for x in part]
                knobs.append([on_host(x) for x in values])
        return sets

    def _ramps(
        self, state: Array, moment: Moment, sharpness: Sharpness, before: Array | None
    ) -> dict[tuple[int, int], tuple[Array, Array]]:
        uses = [
            (n, m)
            for n, b in enumerate(self.blocks)
            for m, use in enumerate(b.uses)
            if use.kind == "ramp"
        ]
        states = [self.jets(x, moment) for x in (state, before) if x is not None and uses]
        ramps = {}
        for n, m in uses:
            patch, block, inputs = self.patches[n], self.blocks[n], self._inputs(n, moment)
            now, *earlier = (block.arguments(*inputs, *jets[n])[m].numpy() for jets in states)
            spread = np.full(self.mesh.size, np.nan)
            spread[patch.nodes] = now
            spread = cell_range(spread.reshape(self.mesh.shape)).ravel()[patch.nodes]
            spread = np.hypot(spread, now - earlier[0]) if earlier else spread
            hair = sharpness.hair * self.gauges[patch.index].argument_sizes(self.units)[m]
            height = block.heights(*inputs, *states[0][n])[m].numpy()
            hair *= -1 if moment.time is not None and moment.time < sharpness.delay else 1
            ramps[n, m] = ramp_knobs(now, height, spread, hair, self.lower, sharpness.frozen)
        return ramps

    def at(self, moment: Moment, knobs: tuple[Knobs, Knobs]) -> Callable[[Array, bool], Linear]:
        """The linearization at this moment, for a state, with steep or with gentle shifts."""
        programs = [b.program.partial(*self._inputs(n, moment)) for n, b in enumerate(self.blocks)]
        weights = self.row_weights(moment)
        channels, own = self.operators[0], self._own[0]
        for n in range(1, len(moment.past) + 1):
            channels = channels + moment.rate**n * self.operators[n]
            own = own + moment.rate**n * self._own[n]

        @torch.enable_grad()
        def linearize(state: Array, steep: bool) -> Linear:
            residual = np.empty(self.size)
            slopes: list[Tensor] = []
            for n, stacked in enumerate(self.jets(state, moment)):
                jets = [jet.requires_grad_() for jet in stacked]
                values = programs[n](*jets, *knobs[not steep][n])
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
            return Linear(
                residual, matrix, channels, np.add.reduceat(data * own, self._pointers[:-1])
            )

        return linearize
