"""A solution's folder: `solution.json`, and the safetensors file that it names."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, Field

from pdedsl import limits
from pdedsl.errors import StorageError
from pdedsl.field import Field as AnyField
from pdedsl.grid.mesh import Line
from pdedsl.grid.table import Table
from pdedsl.language.problem import Problem
from pdedsl.pinn.field import Networks
from pdedsl.pinn.networks import Blueprint, Network
from pdedsl.report import Report
from pdedsl.results.files import FORMAT, INDEX, checksum, replace, require_intact
from pdedsl.results.migrations import migrate_index
from pdedsl.results.problems import problem_from_json, problem_to_json

MOST_INDEX_BYTES = 2**28
READ_CALLS = 10 * limits.SYMPY_CALLS


class _Index(BaseModel):
    """`sha256` is that of the weights, and `field` is what the engine needs beside them."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
    report: Report
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    field: dict[str, Any]
    problem: dict[str, Any]


def _weights(folder: Path, digest: str) -> Path:
    return folder / f"weights-{digest[:12]}.safetensors"


def write(folder: Path, problem: Problem, field: AnyField, report: Report) -> None:
    """Into a claimed folder. The index is replaced last, so a failure leaves what was there."""
    tensors = {
        name: weight.cpu().contiguous().clone() if isinstance(field, Networks) else weight
        for name, weight in field.state_dict().items()
    }
    data = safetensors.torch.save(tensors)
    digest = sha256(data).hexdigest()
    index = _Index(
        report=report, sha256=digest, field=_shape(field), problem=problem_to_json(problem)
    )
    entries = {"format": FORMAT, **json.loads(index.model_dump_json())}
    entries["checksum"] = checksum(entries)
    replace(weights := _weights(folder, digest), data)
    replace(folder / INDEX, json.dumps(entries, separators=(",", ":")).encode())
    for stale in set(folder.glob(f"weights-{'[0-9a-f]' * 12}.safetensors")) - {weights}:
        stale.unlink()


def _shape(field: AnyField) -> dict[str, Any]:
    if isinstance(field, Table):
        return {"nodes": [line.nodes.tolist() for line in field.lines]}
    assert isinstance(field, Networks)
    return {"joints": field.joints, "networks": [network.blueprint for network in field.windows]}


def _field(index: _Index, tensors: dict[str, torch.Tensor], problem: Problem) -> AnyField:
    if "nodes" in index.field:
        lines = [
            Line(np.array(x), axis in problem.form.periodic)
            for axis, x in enumerate(index.field["nodes"])
        ]
        return Table(lines, tensors["times"], tensors["values"])
    empty = torch.device("meta")  # the file's own tensors take their place
    field = Networks(
        [Network.of(Blueprint(**b), empty) for b in index.field["networks"]], index.field["joints"]
    )
    field.load_state_dict(tensors, assign=True)
    return field


def read(folder: Path) -> tuple[Problem, AnyField, Report]:
    folder = folder.parent if folder.name == INDEX else folder
    try:
        limits.require_at_most((folder / INDEX).stat().st_size, MOST_INDEX_BYTES, "bytes")
        raw = json.loads((folder / INDEX).read_bytes())
        require_intact(raw, folder / INDEX)
        entries = raw if raw["format"] == FORMAT else migrate_index(raw)
        index = _Index(**{name: entries[name] for name in _Index.model_fields})
        data = _weights(folder, index.sha256).read_bytes()
        if sha256(data).hexdigest() != index.sha256:
            raise ValueError("the weights are truncated or changed")
        problem = limits.bounded(lambda: problem_from_json(index.problem), "reading", READ_CALLS)
        field = _field(index, safetensors.torch.load(data), problem)
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except Exception as error:  # damaged data can fail anywhere in sympy
        raise StorageError(f"The solution in {folder} is damaged: {error!r}") from error
    return problem, field, index.report
