import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.cases import case
from pdedsl import (
    MLP,
    SOAP,
    Adam,
    Sampler,
    Separable,
    Settings,
    Tucker,
    compile_problem,
    load,
    solve,
)
from pdedsl.devices import capacity
from pdedsl.pinn.matrices import product
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.window import Window
from pdedsl.referee import Findings, Reference
from pdedsl.results.frozen import Freezer, Thawer
from tests.common import shipped

SMALL = {"sampler": Sampler(points=900), "dtype": "float64"}
SETTINGS = {
    "lm": Settings(network=MLP(hidden=(9, 9)), **SMALL),
    "adam": Settings(network=Separable(hidden=(8,), rank=4), optimizer=Adam(), **SMALL),
    "soap": Settings(network=Tucker(hidden=(8,), ranks=(6, 4)), optimizer=SOAP(), **SMALL),
    "dense": Settings(optimizer=SOAP(), **SMALL),
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def values(solution):
    return case("oxygen_wave").of(solution, case("oxygen_wave").points)


def ready(name, device):
    """A window, and its loss with surveyed samplers."""
    plan = Plan(compile_problem(shipped("oxygen_wave")), SETTINGS[name], torch.device(device))
    window = Window(plan, plan.form.span, None, np.random.default_rng(0))
    window.last = window.objective(plan.stage(0))
    window.last.survey()
    return window


def moved(window, findings, device):
    """By way of a checkpoint."""
    plan = window.plan
    shared = [plan, plan.form.geometry, *plan.blocks, *(block.region for block in plan.blocks)]
    tree = (freezer := Freezer([plan.like, *shared]))((window, findings))
    like = plan.like.to(device)
    return Thawer([like, *shared], freezer.tensors, like)(tree)


@needs_gpu
@pytest.mark.parametrize("name", SETTINGS)
def test_cuda_has_the_loss_and_gradient_of_the_cpu(name):
    results = []
    for window in (ready(name, "cpu"), ready(name, "cuda")):
        loss = window.last.residual(window.last.draw()).square().sum()
        results.append([loss, *torch.autograd.grad(loss, list(window.network.parameters()))])
    torch.testing.assert_close(*results, check_device=False)


@needs_gpu
@pytest.mark.parametrize("name", SETTINGS)
def test_a_cuda_step_never_waits_for_the_device(name):
    window = ready(name, "cuda")
    window.optimizer.step(window.last, 0.5)  # SOAP's first eigenbases do wait
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [window.optimizer.step(window.last, 0.5) for _ in range(25)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses[-1] < losses[0]


@needs_gpu
@pytest.mark.parametrize(("name", "tol"), [("oxygen_wave", 1e-3), ("paper", 2e-2)])
def test_cuda_converges(name, tol):
    assert case(name).error(solve(shipped(name), tol, device="cuda")) < 1.5 * tol


@pytest.mark.parametrize("name", SETTINGS)
def test_a_step_stays_on_its_device_and_reads_nothing_back(name):
    """A meta tensor has no values, so reading one back raises, and so does mixing in the host's."""
    window = ready(name, "cpu")
    window.optimizer.step(window.last, 0.5)
    found = Findings([Reference(torch.ones(3, 2), np.ones(3), np.ones(1), 0.1)])
    window, found = moved(window, found, "meta")
    assert all(window.optimizer.step(window.last, 0.5).is_meta for _ in range(21))
    assert found.references[0].points.is_cpu


def test_the_steps_and_sizes_of_a_gpu_converge(monkeypatch):
    monkeypatch.setattr("pdedsl.pinn.levenberg.reads_freely", lambda _: False)
    monkeypatch.setattr("pdedsl.pinn.plan.capacity", lambda _: 8)
    solution = solve(shipped("oxygen_wave"), device="cpu")
    assert case("oxygen_wave").error(solution) < 1e-3
    assert not solution.report.guided


@pytest.mark.parametrize(
    ("processors", "gigabytes", "times"), [(132, 80, 8), (40, 3, 3), (4, 2, 1)]
)
def test_batches_suit_the_gpu(processors, gigabytes, times, monkeypatch):
    gpu = SimpleNamespace(multi_processor_count=processors, total_memory=gigabytes * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: gpu)
    assert capacity(torch.device("cuda")) == times


@pytest.mark.parametrize("layout", ["plain", "transposed", "sliced"])
@pytest.mark.parametrize("sizes", [(64, 65, 4000), (3, 20_000, 150), (700, 1, 900)])
def test_large_products_have_full_precision(sizes, layout):
    def matrix(rows, columns):
        if layout == "transposed":
            return torch.randn(columns, rows).T
        return torch.randn(rows, columns + (layout == "sliced"))[:, :columns]

    a, b, signal = matrix(*sizes[:2]), matrix(*sizes[1:]), matrix(*sizes[::2])
    result = product(a.requires_grad_(), b.requires_grad_())
    found = [result, *torch.autograd.grad(result, (a, b), signal)]
    a, b, signal = a.double(), b.double(), signal.double()
    for value, exact in zip(found, [a @ b, signal @ b.T, a.T @ signal], strict=True):
        assert (value - exact).norm() < 1e-5 * exact.norm()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_users_low_precision_neither_spoils_a_solve_nor_is_lost(device):
    def run():
        settings = Settings(optimizer=Adam(), sampler=Sampler(points=4096))
        return values(solve(shipped("oxygen_wave"), steps=5, device=device, settings=settings))

    exact = run()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device):
            np.testing.assert_allclose(run(), exact, atol=1e-6)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("name", ["lm", "adam"])
def test_two_ranks_match_one(name, tmp_path):
    """SOAP takes the path of Adam, but its first eigenbases turn rounding into other steps."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    code = f"""
from pdedsl import *
settings = Settings.model_validate_json({SETTINGS[name].model_dump_json()!r})
solve(read_problem("oxygen_wave"), steps=12, device="cpu", settings=settings, out={str(tmp_path)!r})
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
    alone = solve(shipped("oxygen_wave"), steps=12, device="cpu", settings=SETTINGS[name])
    np.testing.assert_allclose(values(load(tmp_path)), values(alone), atol=1e-5)
