"""Where time windows end. They follow how fast the first stage's solution turns."""

from math import ceil

import numpy as np

from pdedsl.pinn.settings import MOST_WINDOWS
from pdedsl.pinn.window import Window
from pdedsl.scaling.places import Interval


def shorter_span(window: Window) -> Interval | None:
    """The span to begin again with, if the first window has proved too long."""
    plan, span = window.plan, window.span
    if not span or span != plan.first_window or plan.settings.windows or plan.guesses:
        return None
    excess = window.activity() / plan.window_turns
    return (span[0], span[0] + (span[1] - span[0]) / excess) if excess >= 2 else None


def next_span(window: Window, count: int, last: bool) -> Interval | None:
    """What follows the latest of `count` windows: as much as its pace allows, or all the rest."""
    plan = window.plan
    if not (window.span and plan.form.span) or window.span[1] == plan.form.span[1]:
        return None
    (before, start), end = window.span, plan.form.span[1]
    if plan.settings.windows:
        pieces = plan.settings.windows - count
    else:
        growth = np.clip(plan.window_turns / (window.activity() + 1e-9), 0.5, 6)
        pieces = ceil((end - start) / ((start - before) * growth) - 0.25)
    if pieces <= 1 or last or count + 1 == MOST_WINDOWS:
        return start, end
    return start, start + (end - start) / pieces
