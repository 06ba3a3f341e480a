"""Evolve a system by backward differences, with steps that follow its local error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdedsl.compiler.compile import Block
from pdedsl.grid.initial import initial_states
from pdedsl.grid.mesh import lagrange
from pdedsl.grid.newton import Newton, SpentError, rms
from pdedsl.grid.system import Moment, Sharpness, System
from pdedsl.language.geometry import Array

FIRST_STEP = 1e-3  # of the longest: data that are rough, or miss their conditions, settle first
SHORTEST_STEP = 1e-9
TURNS = 6.0  # radians that a solution may turn through before its steps get shorter
REDUCTION = (1e-6, 1e-2, 0.1, 0.1)  # of the predicted state's residual, by dimension
ITERATIONS = 20
MOST_VALUES = 2**27
LARGE = 20_000  # from so many unknowns on, frames are kept in single precision


class NoStepError(Exception):
    """No step from this time on succeeds."""


@dataclass(frozen=True)
class _Frame:
    """A state, and its time derivatives below the highest."""

    time: float
    states: list[Array]


def march(
    system: System, initial: Block | None, newton: Newton, sharpness: Sharpness, steps: float
) -> tuple[Array, list[Array]]:
    """The times and the states. No step is longer than the span over `steps`."""
    span = system.layout.form.span
    assert span is not None
    longest, (start, end) = (span[1] - span[0]) / steps, span
    order = 2 if system.mesh.lines else 4  # beyond 2, waves on a mesh are unstable
    data, given = initial_states(system, initial, start)
    frames, times, states = [_Frame(start, data)], [start], [data[0]]
    moving = np.array(system.layout.form.time_orders) > 0  # the others may jump
    levels = (system.units.levels / system.units.sizes)[:, None]
    dt, scale = FIRST_STEP * longest, np.full(system.unknowns, 0.1)
    while (now := frames[-1].time) < end:
        time = end if now + 1.05 * dt > end else now + min(dt, (end - now) / 2)
        # The data may be rough, so only the first step builds on them.
        trusted = frames[1:] if len(times) == len(frames) > 1 else frames
        frame, guess = _step(system, newton, sharpness, trusted, time)
        if frame is None:
            if (dt := dt / 4) < SHORTEST_STEP * longest:
                raise NoStepError(now)
            continue
        values = frame.states[0].reshape(system.unknowns, -1)
        scale = np.maximum(scale, list(map(rms, values - levels)))
        misses = (values - guess.reshape(values.shape)) / scale[:, None]
        miss = max(map(rms, misses[moving] if moving.any() else misses))
        excess = miss * (steps / TURNS) ** (order + 1) if len(trusted) > order else 0.0
        growth = 0.85 / (excess + 1e-12) ** (1 / (order + 1))
        dt = min(longest, (time - now) * np.clip(growth, 0.2, 1 + 2 / order))
        if excess > 3 and time - now > FIRST_STEP * longest:
            continue
        dt = max(dt, min(FIRST_STEP * longest, 2 * (time - now)))
        frames = [*frames[-order:], frame]
        times.append(time)
        states.append(frame.states[0].astype(np.float32 if system.size > LARGE else float))
        if len(states) * system.size > MOST_VALUES:
            raise SpentError
    states[0] = np.where(given, states[0], states[1]).astype(states[1].dtype)
    return np.array(times), states


def _step(
    system: System, newton: Newton, sharpness: Sharpness, frames: Sequence[_Frame], time: float
) -> tuple[_Frame | None, Array]:
    """The next frame if Newton finds it, and the state that the earlier frames predict."""
    offsets = [frame.time - time for frame in frames]
    guess = np.dot(lagrange(offsets, 0), [frame.states[0] for frame in frames])
    used = frames[1:] or frames
    *weights, rate = lagrange([*offsets[-len(used) :], 0.0], 1)
    past: list[Array] = []
    for n in range(system.depth):
        history = np.dot(weights, [frame.states[n] for frame in used])
        past.append(history + rate * past[-1] if past else history)
    moment = Moment(time, rate, past)
    knobs = system.knobs(guess, moment, sharpness, frames[-1].states[0])
    iterations = ITERATIONS if len(frames) > 1 else 5 * ITERATIONS
    reduction = REDUCTION[newton.dimension] if len(frames) > 1 else 1e-8
    state = newton.solve(system.at(moment, knobs), guess, 1e-11, iterations, reduction)
    if state is None:
        return None, guess
    return _Frame(time, [state, *(rate**n * state + p for n, p in enumerate(past[:-1], 1))]), guess
