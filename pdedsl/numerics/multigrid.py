"""A multigrid preconditioner, from pyamg's parts."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from pdedsl.arrays import Array
from pdedsl.numerics.tuning import TUNING


def v_cycle(
    matrix: sparse.csr_array, volumes: Array, interpolation: sparse.csr_array | None
) -> Callable[[Array], Array]:
    """One V-cycle with Gauss-Seidel sweeps. The Ruge-Stüben method coarsens PᵀVAP.

    V has the volumes and P is the interpolation. Both leave out the unknowns that their rows
    fix alone, as on a contact set, so that no correction spills over into them.
    """
    import pyamg  # slow to import

    size = matrix.shape[0]
    free = (np.diff(matrix.indptr) > 1) & (volumes != 0)
    prolongation = sparse.eye_array(size, format="csr") if interpolation is None else interpolation
    prolongation = sparse.diags_array(free.astype(float)) @ prolongation
    prolongation = prolongation[:, prolongation.max(0).toarray().ravel() == 1]
    restriction = sparse.csr_array(prolongation.T @ sparse.diags_array(volumes))
    coarse = _with_short_indices(restriction @ (matrix @ prolongation))
    lower = pyamg.ruge_stuben_solver(coarse, max_coarse=TUNING.coarsest_unknowns)
    top = pyamg.MultilevelSolver.Level()
    top.A, top.P, top.R = _with_short_indices(matrix), prolongation, restriction
    cycle = pyamg.MultilevelSolver([top, *lower.levels], coarse_solver="splu")
    sweeps = [("gauss_seidel", {"sweep": way}) for way in ("forward", "backward")]
    pyamg.relaxation.smoothing.change_smoothers(cycle, *sweeps)
    return cycle.aspreconditioner().matvec


def _with_short_indices(matrix: sparse.csr_array) -> sparse.csr_array:
    """pyamg takes 32 bits only."""
    indices, pointers = (x.astype(np.int32, copy=False) for x in (matrix.indices, matrix.indptr))
    return sparse.csr_array((matrix.data, indices, pointers), matrix.shape)
