"""Finite elements as an `Engine`."""

from importlib.util import find_spec
from math import inf

import numpy as np
import torch
from torch import Tensor

from pdedsl.analysis.fields import Field
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.engines.classical.engine import MeshEngine
from pdedsl.engines.classical.hierarchy import Meshes
from pdedsl.engines.fem.admissible import why_no_weak_form
from pdedsl.engines.fem.function import MeshFunction
from pdedsl.engines.fem.outline import Outline
from pdedsl.engines.interface import Tree
from pdedsl.geometry.triangulation import Triangulation
from pdedsl.ir.system import System
from pdedsl.language.domains import Combined
from pdedsl.language.mesh import Mesh
from pdedsl.language.printing import show
from pdedsl.numerics.work import Work


class ElementEngine(MeshEngine):
    name = "fem"

    def meshes(
        self, compiled: CompiledProblem, work: Work, delay: float = -inf, k: float | None = None
    ) -> Meshes:
        from pdedsl.engines.fem.hierarchy import Triangulations  # scikit-fem is slow to import

        return Triangulations(compiled, work, delay, k)

    def unsupported(self, system: System) -> str | None:
        reason = _why_no_mesh(system) or why_no_weak_form(system)
        return reason and f"Finite elements cannot take {reason}."

    def store(self, field: Field) -> tuple[Tree, dict[str, Tensor]]:
        assert isinstance(field, MeshFunction)
        cells = field.cells
        (curved,) = np.nonzero(cells.curved)
        arrays = {"points": cells.points, "cells": cells.cells, "dofs": field.dofs}
        arrays |= {"curved": curved, "bulges": cells.bulges[curved]}
        tensors = {name: torch.from_numpy(np.array(x, order="C")) for name, x in arrays.items()}
        return {"periodic": field.periodic}, tensors | field.state_dict()

    def restore(self, data: Tree, tensors: dict[str, Tensor], system: System) -> Field:
        arrays = {name: x.numpy() for name, x in tensors.items()}
        bulges = np.zeros((len(arrays["cells"]), *arrays["bulges"].shape[1:]))
        bulges[arrays["curved"]] = arrays["bulges"]
        cells = Triangulation(arrays["points"], arrays["cells"], bulges)
        return MeshFunction(
            cells, arrays["dofs"], data["periodic"], tensors["times"], tensors["values"]
        )


def _why_no_mesh(system: System) -> str | None:
    v, geometry = system.variables, system.geometry
    if geometry is None or system.is_cut:
        return "a problem with no bounded domain"
    if v.dimension > 3:
        return f"{v.dimension} dimensions, which are more than 3"
    if v.family or v.fitted:
        return "Span and Fit parameters"
    domain = geometry.domain
    if isinstance(domain, Combined) and any(isinstance(part, Mesh) for part in domain.parts):
        return "a Mesh that is combined with other domains"
    outline = Outline(system)
    if not find_spec("netgen") and (outline.slanted or outline.polygons):
        return "curved or slanted surfaces here, as netgen has no build for this platform"
    if unfitted := outline.unfitted:
        return (
            f"the surface {show(unfitted[0])} = 0, which is no plane, ellipsoid or cylinder. "
            "A Mesh from gmsh may have any shape"
        )
    return None
