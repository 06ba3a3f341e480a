"""An evolving problem on one mesh, as the BDF integrator needs it."""

import numpy as np

from pdedsl.arrays import Array
from pdedsl.engines.classical.discretization import Discretization, Smoothing
from pdedsl.numerics.bdf import BDFCoefficients
from pdedsl.numerics.newton import Linearize


class MeshEvolution:
    def __init__(self, discrete: Discretization, smoothing: Smoothing) -> None:
        self.discrete = discrete
        self.smoothing = smoothing
        self.initial = discrete.initial_states()
        self.nodes = len(discrete.nodes)
        self.levels = discrete.scales.levels / discrete.scales.sizes
        self.differential = np.array(discrete.system.time_orders) > 0

    def lasting(self, misses: Array) -> Array:
        return self.discrete.lasting(misses)

    def equations(self, bdf: BDFCoefficients, predicted: Array, last: Array) -> Linearize:
        return self.discrete.equations(bdf, self.smoothing, predicted, last)
