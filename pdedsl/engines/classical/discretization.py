"""The compiled residual on a mesh, and its Jacobian."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy import sparse

from pdedsl.analysis.fields import Field
from pdedsl.analysis.poles import poles
from pdedsl.analysis.scales import Scales
from pdedsl.arrays import Array, Indices
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.compiler.on_arrays import run
from pdedsl.compiler.operators import Channel
from pdedsl.compiler.operators import partial as partial_derivative
from pdedsl.compiler.regularization import Regularization
from pdedsl.engines.classical.arguments import Arguments
from pdedsl.engines.classical.patches import Patch
from pdedsl.engines.classical.ramps import ramp_parameters
from pdedsl.engines.classical.rows import Rows
from pdedsl.engines.classical.tuning import TUNING
from pdedsl.geometry.numeric import evaluate
from pdedsl.numerics.bdf import BDFCoefficients
from pdedsl.numerics.linear import Linearization, Memory, Structure
from pdedsl.numerics.newton import Linearize
from pdedsl.runtime.devices import on_host


@dataclass(frozen=True)
class Smoothing:
    """How far the graphs are regularized on one mesh.

    `envelope_k` is for cusps, in natural units, unless `fixed_k` gives it in the problem's own.
    A ramp is `least_width` wide at least, in sizes of its argument. A `frozen` one is constant
    during a Newton solve, and until the time `delay` it takes the other envelope.
    With `step_bound`, a cusp's k is tied to the time step: a long one would hold an unstable state.
    A dry region lies at the very end of its jump, where rounding would decide its branch. A
    quasi-static problem has that end moved out by a `margin`.
    """

    envelope_k: float
    least_width: float
    frozen: bool
    delay: float = -np.inf
    fixed_k: float | None = None
    step_bound: bool = False
    margin: float = 0.0


class Discretization(ABC):
    """A state is one vector: the first unknown at all `nodes`, then the second, each in its size.

    Multipliers may follow. `owners` has the unknown whose nodes each equation stands on.
    """

    def __init__(
        self,
        compiled: CompiledProblem,
        scales: Scales,
        nodes: Array,
        owners: Indices,
        patches: Sequence[Patch],
    ) -> None:
        self.compiled = compiled
        self.system = compiled.system
        self.scales = scales
        self.nodes = nodes
        self.owners = owners
        self.unknowns = len(owners)
        self.patches = patches
        self.size = sum(patch.slots.size for patch in patches)
        self.arguments = Arguments(patches, self.system.span and self.system.span[0])
        self.memory = Memory()
        self._rows = list(map(Rows, patches))
        self._poles = poles(self.system) if self.system.span else ()
        self._lay_out_slopes()

    @property
    @abstractmethod
    def cells_across(self) -> int:
        """About so many cells lie along the domain."""

    @abstractmethod
    def structure(self, bdf: BDFCoefficients, weights: list[Array]) -> Structure:
        """What a linear solver may use, for rows with these weights."""

    @abstractmethod
    def initial_states(self) -> list[Array]:
        """The state at the start, and its lower time derivatives."""

    @abstractmethod
    def function(self, times: Array, values: Array) -> Field:
        """From values that run over the times, the unknowns and the nodes."""

    def lasting(self, misses: Array) -> Array:
        """The part of some errors, in a row for each unknown, that later steps carry along."""
        return misses

    def state(self, values: Array) -> Array:
        """From the unknowns at the nodes, as rows."""
        nodal = np.broadcast_to(values / self.scales.sizes[:, None], self.nodal_shape).ravel()
        return np.pad(nodal, (0, self.size - len(nodal)))

    @property
    def nodal_shape(self) -> tuple[int, int]:
        return self.unknowns, len(self.nodes)

    def state_of(self, field: Field) -> Array:
        """A steady field on the nodes."""
        value = partial_derivative((0,) * self.nodes.shape[1])
        channels = [Channel(unknown, value) for unknown in range(self.unknowns)]
        with torch.no_grad():
            parts = [torch.stack(field.read(p, channels)) for p in on_host(self.nodes).split(2**15)]
        return self.state(torch.cat(parts, 1).numpy())

    def field(self, times: Array, states: list[Array]) -> Field:
        """It empties `states`, so that each frame is held once."""
        values = np.empty((len(states), *self.nodal_shape), states[0].dtype)
        while states:
            frame = states.pop()[: values[0].size].reshape(self.nodal_shape)
            values[len(states)] = frame * self.scales.sizes[:, None]
        return self.function(times, values)

    def _lay_out_slopes(self) -> None:
        """The pattern of slopes never changes: each row sees its own point's arguments."""
        rows, columns = [], []
        for patch, place in zip(self.patches, self.arguments.places, strict=True):
            for slots in patch.slots:
                rows.append(np.resize(slots, place.stop - place.start))
                columns.append(np.arange(place.start, place.stop))
        row, column = np.concatenate(rows), np.concatenate(columns)
        self._order = np.argsort(row, kind="stable")
        pointers = np.searchsorted(row[self._order], np.arange(self.size + 1)).astype(np.int32)
        entries = np.zeros(len(row)), column[self._order].astype(np.int32), pointers
        self._pointwise = sparse.csr_array(entries, (self.size, len(self.arguments.offset)))

    def _on_mesh(self, patch: Patch, bdf: BDFCoefficients, of: Callable[[Scales], Array]) -> Array:
        """A function of the scales, for the lengths of the mesh. The points run last."""
        step = [1 / bdf.rate] if bdf.rate else []
        table = [of(replace(self.scales, lengths=np.append(h, step))) for h in patch.spacings]
        return np.array(table)[patch.grades].T

    def row_weights(self, bdf: BDFCoefficients) -> list[Array]:
        """For each patch, what makes its rows about as large as a change of the state."""
        return [1 / self._on_mesh(patch, bdf, patch.scaling.row_sizes) for patch in self.patches]

    def _regularizations(
        self, state: Array, bdf: BDFCoefficients, smoothing: Smoothing, before: Array | None
    ) -> dict[bool, list[Regularization[Array]]]:
        """For each patch, with a steep k in the proximal residuals (True) and with a gentle one."""
        found = {steep: [Regularization[Array]()] * len(self.patches) for steep in (True, False)}
        ramps = self._ramps(state, bdf, smoothing, before)
        for n, patch in ((n, patch) for n, patch in enumerate(self.patches) if patch.block.uses):
            scaling, uses = patch.scaling, patch.block.uses
            steep_k = self._on_mesh(patch, bdf, scaling.natural_k)
            natural_k = scaling.natural_k(self.scales)
            envelope_k = natural_k * smoothing.envelope_k
            if smoothing.step_bound and bdf.rate:
                lengths = np.append(self.scales.lengths[:-1], 4 / bdf.rate)
                envelope_k = scaling.natural_k(replace(self.scales, lengths=lengths))
            if smoothing.fixed_k:
                envelope_k = np.full(len(natural_k), smoothing.fixed_k)
            for steep, proximal_k in ((True, steep_k), (False, TUNING.gentle_k * natural_k)):
                k = {"proximal": proximal_k, "complementarity": steep_k, "envelope": envelope_k}
                pairs = [
                    ramps.get((n, m)) or (k[use.kind][m], smoothing.margin * use.exact)
                    for m, use in enumerate(uses)
                ]
                found[steep][n] = Regularization(*zip(*pairs, strict=True)).map(np.asarray)
        return found

    def _ramps(
        self, state: Array, bdf: BDFCoefficients, smoothing: Smoothing, before: Array | None
    ) -> dict[tuple[int, int], tuple[Array, Array]]:
        ramps = {}
        lower = self.compiled.side == "lower"
        for n, patch in enumerate(self.patches):
            block = patch.block
            if not (own := [m for m, use in enumerate(block.uses) if use.kind == "ramp"]):
                continue
            inputs = patch.inputs(bdf.time)
            jets = [
                patch.channels.values(x, bdf).reshape(-1, patch.points)
                for x in (state, before)
                if x is not None
            ]
            arguments = [run(block.arguments, *inputs, *x) for x in jets]
            heights = run(block.heights, *inputs, *jets[0])
            least = smoothing.least_width * patch.scaling.argument_sizes(self.scales)
            least *= -1 if bdf.time is not None and bdf.time < smoothing.delay else 1
            for m in own:
                now, *earlier = (x[m] for x in arguments)
                spread = np.hypot(patch.spread(now), now - earlier[0] if earlier else 0)
                ramps[n, m] = ramp_parameters(
                    now, heights[m], spread, least[m], lower, smoothing.frozen
                )
        return ramps

    def equations(
        self, bdf: BDFCoefficients, smoothing: Smoothing, near: Array, before: Array | None = None
    ) -> Linearize:
        """Ramps are fitted to the state `near`, and cover the change since `before`."""
        regularizations = self._regularizations(near, bdf, smoothing, before)
        rows = [own.at(bdf.time) for own in self._rows]
        weights = self.row_weights(bdf)
        structure = self.structure(bdf, weights)
        arguments = self.arguments.at(bdf)
        own = [
            w[list(p.rows)].reshape(len(p.rows), -1)
            for w, p in zip(weights, self.patches, strict=True)
        ]
        sides = None if before is None else self.sides_of_poles(before, bdf)

        def linearize(state: Array, steep: bool) -> Linearization:
            values, jacobian = arguments(state)
            residual, slopes = np.empty(self.size), []
            for n, patch in enumerate(self.patches):
                table = values[self.arguments.places[n]].reshape(-1, patch.points)
                found, find_slopes = rows[n](table, regularizations[steep][n])
                residual[patch.slots] = found * own[n]
                slopes.append(find_slopes)
            if sides is not None and (sides * self.sides_of_poles(state, bdf) < 0).any():
                residual[:] = np.nan
            return Linearization(residual, partial(assemble, slopes, jacobian), structure)

        def assemble(
            slopes: list[Callable[[], Array]], jacobian: Callable[[], sparse.csr_array]
        ) -> sparse.csr_array:
            pairs = zip(slopes, own, strict=True)
            data = np.concatenate([(find() * weight[:, None]).ravel() for find, weight in pairs])
            self._pointwise.data = data[self._order]
            return self._pointwise @ jacobian()

        return linearize

    def sides_of_poles(self, state: Array, bdf: BDFCoefficients) -> Array:
        """No solution crosses a pole of its equation, but a long step may find a root beyond it."""
        if not self._poles:
            return np.zeros((0, len(self.nodes)))
        values = state[: self.unknowns * len(self.nodes)].reshape(self.nodal_shape)
        times = np.full((1, len(self.nodes)), bdf.time)
        points = np.vstack([self.nodes.T, times, values * self.scales.sizes[:, None]]).T
        symbols = (*self.system.variables.coordinates, *self.system.variables.values)
        return np.sign([evaluate(divisor, symbols, points) for divisor in self._poles])
