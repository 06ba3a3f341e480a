"""A checkpoint file: tensors, and in the metadata a JSON tree that says where each belongs."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from pdedsl.errors import StorageError
from pdedsl.io import files
from pdedsl.io.migrations import migrate_checkpoint


class Checkpoint(BaseModel):
    """`engine` and `estimator` are their own records, as trees with tensors among the leaves.

    `problem` is a fingerprint, and `request` has the arguments of the solve.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")
    problem: str
    request: dict[str, Any]
    steps: int
    engine: dict[str, Any]
    estimator: dict[str, Any]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    tensors: dict[str, Tensor] = {}

    def named(tensor: Tensor) -> dict[str, Any]:
        """The layout is kept, since it decides how products round."""
        name = str(len(tensors))
        tensors[name] = tensor.detach().to("cpu", copy=True).contiguous()
        by_columns = tensor.ndim == 2 and not tensor.is_contiguous() and tensor.T.is_contiguous()
        return {"tensor": name, "by_columns": by_columns}

    header = json.loads(json.dumps(dict(checkpoint), default=named))
    header |= {"format": files.FORMAT, "sha256": _digest(tensors)}
    header["checksum"] = files.checksum(header)
    files.replace(path, safetensors.torch.save(tensors, {"run": json.dumps(header)}))


def read_checkpoint(path: Path) -> Checkpoint:
    def placed(node: dict[str, Any]) -> Any:
        if node.keys() != {"tensor", "by_columns"}:
            return node
        tensor = tensors[node["tensor"]]
        return tensor.T.contiguous().T if node["by_columns"] else tensor

    try:
        with torch.device("cpu"), safetensors.safe_open(path, "pt") as file:
            text = file.metadata()["run"]
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        files.require_intact(header := json.loads(text), path)
        if header["format"] <= files.LAST_MIGRATED:
            return Checkpoint(**migrate_checkpoint(header, tensors))
        if header["sha256"] != _digest(tensors):
            raise ValueError("its tensors do not match their checksum")
        tree = json.loads(text, object_hook=placed)
        return Checkpoint(**{name: tree[name] for name in Checkpoint.model_fields})
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError) as error:
        raise StorageError(f"{path} is truncated or damaged: {error}") from error


def _digest(tensors: dict[str, Tensor]) -> str:
    digest = sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
