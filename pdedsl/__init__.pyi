from . import graphs, presets, testing
from .compiler.compile import compile_problem
from .engines.settings import (
    MLP,
    SOAP,
    Adam,
    LevenbergMarquardt,
    Sampler,
    Schedule,
    Separable,
    Settings,
    Tucker,
)
from .errors import (
    AccuracyWarning,
    InfiniteEnvelopeError,
    LimitError,
    ProblemError,
    StorageError,
    UnsupportedError,
)
from .language.domains import Ball, Box, On, Periodic, Space
from .language.graph import Graph, subdifferential
from .language.mesh import Mesh
from .language.operators import div, dn, grad, laplacian
from .language.parameters import Data, Fit, Span
from .language.polygon import Polygon
from .language.region import Region
from .language.terms import Inclusion
from .problem import Problem
from .problem_file import read_problem
from .regularization.envelope import pasch_hausdorff
from .solution import Solution, load
from .solver import solve
from .studies.branches import bracket
from .studies.difference import verify
from .studies.in_k import k_study
from .studies.multiple import solve_all

__all__ = [
    "MLP",
    "SOAP",
    "AccuracyWarning",
    "Adam",
    "Ball",
    "Box",
    "Data",
    "Fit",
    "Graph",
    "Inclusion",
    "InfiniteEnvelopeError",
    "LevenbergMarquardt",
    "LimitError",
    "Mesh",
    "On",
    "Periodic",
    "Polygon",
    "Problem",
    "ProblemError",
    "Region",
    "Sampler",
    "Schedule",
    "Separable",
    "Settings",
    "Solution",
    "Space",
    "Span",
    "StorageError",
    "Tucker",
    "UnsupportedError",
    "bracket",
    "compile_problem",
    "div",
    "dn",
    "grad",
    "graphs",
    "k_study",
    "laplacian",
    "load",
    "pasch_hausdorff",
    "presets",
    "read_problem",
    "solve",
    "solve_all",
    "subdifferential",
    "testing",
    "verify",
]  # fmt: skip
