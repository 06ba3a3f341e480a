"""Several processes under torchrun. All draw the same points, and each takes its share of them."""

import atexit
import os
from functools import cache
from typing import cast

import torch
from torch import Tensor, distributed


def join() -> None:
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 and not distributed.is_initialized():
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
        )
        atexit.register(_leave)


def _leave() -> None:
    """A thread of the group that outlives the interpreter aborts the process."""
    _host_group.cache_clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def on_this_machine() -> tuple[int, int]:
    """This process's local rank, and the number of ranks on its machine."""
    own = int(os.environ.get("LOCAL_RANK", rank()))
    return own, max(int(os.environ.get("LOCAL_WORLD_SIZE", "1")), own + 1)


@cache
def _host_group(world: distributed.ProcessGroup) -> distributed.ProcessGroup:
    """The group for tensors in main memory. A user's own NCCL group takes none."""
    if "cpu" in distributed.get_backend_config(world):
        return world
    return cast("distributed.ProcessGroup", distributed.new_group(backend="gloo"))


def total(x: Tensor) -> Tensor:
    """The sum over all ranks, in place."""
    if count() > 1:
        distributed.all_reduce(x, group=_host_group(distributed.group.WORLD) if x.is_cpu else None)
    return x


def totals(xs: list[Tensor]) -> list[Tensor]:
    """The same for several tensors, in one exchange."""
    if count() == 1:
        return xs
    parts = total(torch.cat([x.flatten() for x in xs])).split([x.numel() for x in xs])
    return [part.view(x.shape) for part, x in zip(parts, xs, strict=True)]


def first(value: float) -> float:
    """What the first rank has. Clocks differ, and all ranks must take the same decisions."""
    if count() == 1:
        return value
    return float(total(torch.tensor(0 if rank() else value, dtype=torch.float64, device="cpu")))
