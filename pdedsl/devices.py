"""Where to train, how much that device holds, and how to keep it busy and exact."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdedsl import ranks
from pdedsl.errors import ProblemError

MOST_CAPACITY = 8
PROCESSORS, BYTES = 8, 2**30  # what each multiple of a CPU's batch needs of a GPU


def choose_device(name: str | torch.device) -> torch.device:
    count = torch.cuda.device_count()
    if name == "auto":
        return torch.device(f"cuda:{ranks.rank() % count}" if count else "cpu")
    present = ["cpu", *(f"cuda:{n}" for n in range(count))]
    if str(name) not in present and not (str(name) == "cuda" and count):
        raise ProblemError(f"There is no device {name!r}.", f"Choose auto or one of {present}.")
    return torch.device(name)


def capacity(device: torch.device) -> int:
    """How many times a CPU's batch a step takes. All ranks draw the same one."""
    if device.type != "cuda":
        return 1
    gpu = torch.cuda.get_device_properties(device)
    most = min(gpu.multi_processor_count // PROCESSORS, gpu.total_memory // BYTES, MOST_CAPACITY)
    return int(ranks.first(max(most, 1)))


def reads_freely(x: Tensor) -> bool:
    """Whether a branch on this tensor costs nothing. Otherwise the host would wait for it."""
    return x.is_cpu


def upload(values: np.ndarray, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """A copy from pinned memory does not wait for the device's queue."""
    x = torch.as_tensor(np.ascontiguousarray(values), dtype=dtype)
    pinned = x.pin_memory() if device.type == "cuda" else x
    return pinned.to(device, non_blocking=True)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Suspend TF32, bfloat16 and autocast. Their three digits leave nothing of a residual."""
    libraries: tuple[Any, ...] = (torch.backends.cuda, torch.backends.mkldnn)
    backends = [library.matmul for library in libraries]
    loose = [(b, b.fp32_precision) for b in backends if b.fp32_precision in ("tf32", "bf16")]
    for backend, _ in loose:
        backend.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for backend, precision in loose:
            backend.fp32_precision = precision
