"""An evolving problem on one mesh, as the BDF integrator needs it."""

import numpy as np
from scipy.ndimage import gaussian_filter

from pdedsl.arrays import Array
from pdedsl.compiler.compile import Block
from pdedsl.engines.grid.balances import diffuses_nonlinearly
from pdedsl.engines.grid.discretization import Discretization, Smoothing
from pdedsl.engines.grid.initial import initial_states
from pdedsl.engines.grid.tuning import TUNING
from pdedsl.numerics.bdf import BDFCoefficients
from pdedsl.numerics.newton import Linearize


class GridEvolution:
    def __init__(
        self, discrete: Discretization, smoothing: Smoothing, data: Block | None, start: float
    ) -> None:
        self.discrete = discrete
        self.smoothing = smoothing
        self.initial = initial_states(discrete, data, start)
        self.levels = discrete.scales.levels / discrete.scales.sizes
        self.differential = np.array(discrete.layout.system.time_orders) > 0
        layout = discrete.layout
        pairs = zip(layout.owners, layout.system.equations, strict=True)
        self.with_fronts = [
            u
            for u, e in pairs
            if any(
                diffuses_nonlinearly(d.flux, layout.system.variables) for d in e.balance.divergences
            )
        ]

    def lasting(self, misses: Array) -> Array:
        """A sharp front jerks from node to node. That moves mass by a cell only, and is ignored."""
        misses = misses.copy()
        for unknown in self.with_fronts:
            on_mesh = misses[unknown].reshape(self.discrete.mesh.shape)
            blur = TUNING.front_blur * np.sqrt(on_mesh.shape)
            misses[unknown] = gaussian_filter(on_mesh, blur).ravel()
        return misses

    def equations(self, bdf: BDFCoefficients, predicted: Array, last: Array) -> Linearize:
        return self.discrete.equations(bdf, self.smoothing, predicted, last)
