"""Refuse settings that cannot work on a problem."""

from math import prod

from pdedsl.analysis.scale_analysis import ScaleAnalysis
from pdedsl.engines.pinn.stages import MOST_JACOBIAN, MOST_LM_WEIGHTS, Stages
from pdedsl.engines.settings import MLP, Tucker
from pdedsl.errors import LimitError, ProblemError
from pdedsl.limits import require_at_most

MOST_CORE = 2**24


def check_settings(stages: Stages, analysis: ScaleAnalysis) -> None:
    shape = stages[0].shape
    if "relu" in shape.activations and analysis.order >= 2:
        raise ProblemError(
            f"A ReLU network has no second derivative, and the order is {analysis.order}.",
            'Use activation="tanh".',
        )
    if isinstance(shape, Tucker):
        names = analysis.compiled.coordinates
        if len(shape.ranks) != len(names):
            raise ProblemError(
                f"Tucker has {len(shape.ranks)} ranks.", f"Give one for each of {', '.join(names)}."
            )
        require_at_most(
            prod(shape.ranks) * analysis.unknowns, MOST_CORE, "weights in a Tucker core"
        )
    if stages.second_order:
        _check_jacobian(stages)


def _check_jacobian(stages: Stages) -> None:
    shape, points = stages[0].shape, stages[0].points
    if not isinstance(shape, MLP):
        raise ProblemError(
            "LevenbergMarquardt needs an MLP.", f"Use SOAP with {type(shape).__name__}."
        )
    if (weights := stages.weights(shape)) > MOST_LM_WEIGHTS:
        raise LimitError(
            f"{weights} weights are past LevenbergMarquardt's limit of {MOST_LM_WEIGHTS}.",
            "Use a smaller network, or SOAP.",
        )
    if points > stages.most_points(shape):
        raise LimitError(
            f"{weights} weights on {points} points are past the limit of "
            f"{MOST_JACOBIAN} Jacobian entries for LevenbergMarquardt.",
            "Use a smaller network, fewer points, or SOAP.",
        )
