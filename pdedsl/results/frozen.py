"""The objects of a running solve as JSON and tensors. Only listed classes are ever rebuilt."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from pdedsl.compiler.operators import Channel
from pdedsl.pinn import settings
from pdedsl.pinn.descent import Descent, Moments
from pdedsl.pinn.estimate import Change
from pdedsl.pinn.legs import Cycle, Settling
from pdedsl.pinn.levenberg import Levenberg
from pdedsl.pinn.networks import Blueprint, Network
from pdedsl.pinn.objective import Objective, Part
from pdedsl.pinn.sampling import Gridded, Scattered
from pdedsl.pinn.trainer import State
from pdedsl.pinn.window import Window
from pdedsl.referee import Findings, Reference
from pdedsl.report import Progress
from pdedsl.scaling.places import Batch, Place
from pdedsl.scaling.scales import Units

_CLASSES: dict[str, Any] = {kind.__name__: kind for kind in (
    Batch, Blueprint, Change, Channel, Cycle, Descent, Findings, Gridded, Levenberg, Moments,
    Objective, Part, Place, Progress, Reference, Scattered, Settling, State, Units, Window,
    settings.Adam, settings.SOAP,
)}  # fmt: skip


class Freezer:
    """`shared` objects are rebuilt from the problem, and are stored as their place in that list."""

    def __init__(self, shared: Sequence[object]) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._seen = {id(item): n for n, item in enumerate(shared)}
        self._count = len(shared)

    def __call__(self, item: Any) -> Any:
        if item is None or isinstance(item, str | int | float | np.generic):
            return item.item() if isinstance(item, np.generic) else item
        if id(item) in self._seen:
            return ["seen", self._seen[id(item)]]
        if isinstance(item, list | tuple):
            return [type(item).__name__, *map(self, item)]
        if isinstance(item, Tensor | np.ndarray):
            tensor = item.detach() if isinstance(item, Tensor) else torch.from_numpy(item.copy())
            self.tensors[name := str(len(self.tensors))] = tensor.to("cpu", copy=True).contiguous()
            transposed = (
                tensor.ndim == 2 and not tensor.is_contiguous() and tensor.T.is_contiguous()
            )
            return [
                "Tensor" if isinstance(item, Tensor) else "ndarray",
                name,
                tensor.is_cpu,
                transposed,
            ]
        if isinstance(item, BaseModel):
            return ["model", type(item).__name__, item.model_dump_json()]
        self._seen[id(item)], self._count = self._count, self._count + 1
        if isinstance(item, np.random.Generator):
            return ["random", item.bit_generator.state]
        if isinstance(item, Network):
            return [
                "network",
                self(item.blueprint),
                [self(weight.data) for weight in item.parameters()],
            ]
        # Fields with an underscore are caches.
        fields = {name: self(value) for name, value in vars(item).items() if name[0] != "_"}
        return ["object", _CLASSES[type(item).__name__].__name__, fields]


class Thawer:
    def __init__(self, shared: Sequence[object], tensors: dict[str, Tensor], like: Tensor) -> None:
        self._seen, self._tensors, self._like = list(shared), tensors, like
        self._device = like.device

    def __call__(self, tree: Any) -> Any:
        match tree:
            case ["seen", index]:
                return self._seen[index]
            case ["list" | "tuple" as kind, *items]:
                return (list if kind == "list" else tuple)(map(self, items))
            case ["ndarray", name, _, _]:
                return self._tensors[name].numpy().copy()
            case ["Tensor", name, on_host, transposed]:  # the layout decides how products round
                scalar = on_host and not self._tensors[name].ndim
                tensor = self._tensors[name].to("cpu" if scalar else self._device, copy=True)
                return tensor.T.contiguous().T if transposed else tensor
            case ["model", name, text]:
                return _CLASSES[name].model_validate_json(text)
            case ["random", state]:
                self._seen.append(rng := np.random.default_rng())
                rng.bit_generator.state = state
                return rng
            case ["network", blueprint, weights]:
                self._seen.append(network := Network.of(self(blueprint)).to(self._like))
                for weight, stored in zip(network.parameters(), weights, strict=True):
                    weight.data.copy_(self(stored))
                return network
            case ["object", name, fields]:
                self._seen.append(item := object.__new__(_CLASSES[name]))
                outer = self._device  # a run may go on elsewhere, but the grid's results stay
                self._device = torch.device("cpu") if isinstance(item, Findings) else outer
                vars(item).update({key: self(value) for key, value in fields.items()})
                self._device = outer
                return item
        return tree
