"""The cells of a `Mesh` as JSON data, and back. A stored problem needs no gmsh file."""

from typing import Any

import numpy as np

from pdedsl import limits
from pdedsl.arrays import Indices
from pdedsl.language.labelled_cells import LabelledCells
from pdedsl.language.simplices import EDGES, Simplices


def cells_to_json(labelled: LabelledCells) -> dict[str, Any]:
    simplices = labelled.simplices
    curved = np.flatnonzero(simplices.bulges.any((1, 2)))
    return {
        "points": simplices.points.tolist(),
        "cells": simplices.cells.tolist(),
        "curved": curved.tolist(),
        "bulges": simplices.bulges[curved].tolist(),
        "materials": [[name, own.tolist()] for name, own in labelled.materials.items()],
        "parts": [[name, own.tolist()] for name, own in labelled.parts.items()],
    }


def cells_from_json(data: dict[str, Any]) -> LabelledCells:
    def groups(kind: str) -> dict[str, Indices]:
        return {str(name): np.array(own, np.intp) for name, own in data[kind]}

    limits.require_at_most(len(data["cells"]), limits.MESH_CELLS, "cells of a mesh")
    points, cells = np.array(data["points"], float), np.array(data["cells"], np.intp)
    shape = (len(EDGES[points.shape[1]]), points.shape[1])
    bulges = np.zeros((len(cells), *shape))
    bulges[data["curved"]] = np.reshape(data["bulges"], (-1, *shape))
    return LabelledCells(Simplices(points, cells, bulges), groups("materials"), groups("parts"))
