"""A stand-in for CUDA graphs on a CPU. It replays the operations that it saw, and no Python."""

from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
UNRECORDABLE = (aten.lift_fresh, aten.nonzero, aten._unique2, aten._linalg_check_errors)


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.before = [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function.overloadpacket not in UNRECORDABLE
        if function.overloadpacket is aten._local_scalar_dense:  # only the host's own scalars
            made = [x for *_, result in self.calls for x in tree_leaves(result)]
            assert args[0].data_ptr() not in [x.data_ptr() for x in made]
        if function.overloadpacket is aten._local_scalar_dense or function is aten.squeeze_.dim:
            return function(*args)
        kwargs = kwargs or {}
        if function._schema.is_mutable:
            target = kwargs.get("out", args[0])
            self.before.append((target.detach(), target.clone()))
        result = function(*args, **kwargs)
        self.calls.append((function, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, result))))
        return result

    @torch.no_grad()
    def replay(self):
        for function, args, kwargs, result in self.calls:
            pairs = zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=True)
            for old, new in pairs:
                if old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


@contextmanager
def recording(graph, **_):
    with graph:
        yield
    for target, value in reversed(graph.before):  # a GPU runs nothing while it records
        target.data.copy_(value)


def imitate_cuda_graphs(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", recording)
    monkeypatch.setattr(torch.cuda, "device", lambda _: nullcontext())
    monkeypatch.setattr("pdedsl.pinn.replay._stream", lambda _: None)
    for module in ("levenberg", "sampling"):
        monkeypatch.setattr(f"pdedsl.pinn.{module}.reads_freely", lambda _: False)
