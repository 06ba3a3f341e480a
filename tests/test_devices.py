import os
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.cases import case
from pdedsl import SOAP, Adam, Separable, Settings, compile_problem, load, solve
from pdedsl.pinn.descent import Descent
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.window import Window
from tests.common import shipped

SETTINGS = {
    "lm": Settings(),
    "adam": Settings(network=Separable(hidden=(8,), rank=4), optimizer=Adam(), dtype="float64"),
    "soap": Settings(network=Separable(hidden=(8,), rank=4), optimizer=SOAP(), dtype="float64"),
}


def values(solution):
    return case("oxygen_wave").of(solution, case("oxygen_wave").points)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", SETTINGS)
def test_cuda_matches_the_cpu(name):
    runs = [
        solve(shipped("oxygen_wave"), steps=10, device=device, settings=SETTINGS[name])
        for device in ("cpu", "cuda")
    ]
    np.testing.assert_allclose(*map(values, runs), atol=1e-2)


@pytest.mark.parametrize("settings", [SETTINGS["soap"], Settings(optimizer=Adam())])
def test_a_first_order_step_stays_on_its_device_and_reads_nothing_back(settings):
    """A meta tensor has no values, so reading one back raises, and so does mixing in the host's."""
    settings = settings.model_copy(
        update={"sampler": settings.sampler.model_copy(update={"adaptive": False})}
    )
    plan = Plan(compile_problem(shipped("oxygen_wave")), settings, torch.device("cpu"))
    window = Window(plan, plan.form.span, None, np.random.default_rng(0))
    objective = window.objective(plan.stage(0))
    window.network.to("meta")
    for part in objective.parts:
        part.sampler.place = replace(part.sampler.place, like=plan.like.to("meta"))
    optimizer = Descent(window.network.parameters(), plan.optimizer)
    assert all(optimizer.step(objective, 0.5).is_meta for _ in range(3))


@pytest.mark.parametrize("name", ["lm", "adam"])
def test_two_ranks_match_one(name, tmp_path):
    """SOAP takes the path of Adam, but its first eigenbases turn rounding into other steps."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    code = f"""
from pdedsl import *
settings = Settings.model_validate_json({SETTINGS[name].model_dump_json()!r})
solve(read_problem("oxygen_wave"), steps=12, settings=settings, out={str(tmp_path)!r})
"""
    (script := tmp_path / "script.py").write_text(code)
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    subprocess.run(
        [sys.executable, *launch, script],
        check=True,
        timeout=120,
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
    )
    alone = solve(shipped("oxygen_wave"), steps=12, settings=SETTINGS[name])
    np.testing.assert_allclose(values(load(tmp_path)), values(alone), atol=1e-5)
