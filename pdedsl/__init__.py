"""Solve PDEs with jumps, thresholds and obstacles, stated in sympy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdedsl import graphs as graphs
    from pdedsl.compiler.compile import compile_problem as compile_problem

# Names load on first use, so that declaring a problem or asking for help does not import torch.
_EXPORTS = {
    "errors": "InfiniteEnvelopeError LimitError ProblemError StorageError UnsupportedError",
    "language.domains": "Ball Box On Periodic Space",
    "language.graph": "Graph subdifferential",
    "language.operators": "div dn grad laplacian",
    "language.parameters": "Data Fit Span",
    "language.problem": "Problem",
    "language.terms": "Inclusion",
    "regularization.envelope": "pasch_hausdorff",
    "compiler.compile": "compile_problem",
    "pinn.settings": "MLP SOAP Adam LevenbergMarquardt Sampler Schedule Separable Settings",
    "results.solution": "Solution load",
    "problem_file": "read_problem",
    "solver": "solve",
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names.split()}
_MODULES = ("graphs", "presets", "testing")

__all__ = [*_HOME, "graphs"]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"pdedsl.{name}")
    if name in _HOME:
        return getattr(import_module(f"pdedsl.{_HOME[name]}"), name)
    raise AttributeError(f"module 'pdedsl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOME, *_MODULES]
