"""An evolving problem on one mesh, as the BDF integrator needs it."""

import numpy as np

from pdedsl.arrays import Array
from pdedsl.compiler.compile import Block
from pdedsl.engines.grid.discretization import Discretization, Smoothing
from pdedsl.engines.grid.initial import initial_states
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

    def equations(self, bdf: BDFCoefficients, predicted: Array, last: Array) -> Linearize:
        return self.discrete.equations(bdf, self.smoothing, predicted, last)
