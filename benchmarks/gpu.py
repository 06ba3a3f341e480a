"""A default step on a GPU, with and without its CUDA graph."""

import numpy as np
import torch

from benchmarks.cases import case
from benchmarks.waits import seconds
from pdedsl import Settings, compile_problem
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.replay import Replay
from pdedsl.pinn.window import Window

STEPS = 20  # in which SOAP renews its bases once


def milliseconds(window, stage, replayed):
    replay = Replay(window.objective(stage))
    replay.possible = replayed
    replay.objective.survey()

    def steps():
        for _ in range(STEPS):
            window.optimizer.step(replay, 0)
        torch.cuda.synchronize()

    return 1e3 * seconds(steps, 3) / STEPS


def main():
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    print("| Problem | Stage | Weights | Points | Plain, ms | Replayed, ms |")
    print("|---|---|---|---|---|---|")
    for name, stages in (("oxygen_wave", (0, 6)), ("paper", (0, 3))):
        plan = Plan(compile_problem(case(name).problem), Settings(), torch.device("cuda"))
        window = Window(plan, plan.first_window, None, np.random.default_rng(0))
        for stage in map(plan.stage, stages):
            window.grow(stage)
            sizes = f"{len(window.network.vector()):,} | {stage.points:,}"
            times = " | ".join(f"{milliseconds(window, stage, way):.1f}" for way in (False, True))
            print(f"| {name} | {stage.index + 1} | {sizes} | {times} |", flush=True)


if __name__ == "__main__":
    main()
