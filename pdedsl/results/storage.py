"""A solution's folder: `solution.json`, and the safetensors file that it names."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.torch
import torch
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field

from pdedsl import limits
from pdedsl.errors import StorageError
from pdedsl.field import Field as AnyField
from pdedsl.grid.mesh import Line
from pdedsl.grid.table import Table
from pdedsl.language.problem import Problem
from pdedsl.pinn.field import Networks
from pdedsl.pinn.networks import Blueprint, Network
from pdedsl.pinn.settings import MOST_WINDOWS
from pdedsl.report import Report
from pdedsl.results.problems import problem_from_json, problem_to_json

FORMAT = 2  # format 1 is the same, less the Tucker network
INDEX = "solution.json"
CHECKPOINT = "checkpoint.safetensors"
LOCK = ".lock"
MOST_INDEX_BYTES = 2**28
READ_CALLS = 10 * limits.SYMPY_CALLS


class _Index(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
    format: int
    report: Report
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    joints: tuple[float, ...] = ()
    networks: Annotated[tuple[Blueprint, ...], Field(max_length=MOST_WINDOWS)] = ()
    nodes: tuple[tuple[float, ...], ...] = ()
    problem: dict[str, Any]


def _weights(folder: Path, digest: str) -> Path:
    return folder / f"weights-{digest[:12]}.safetensors"


@contextmanager
def claim(folder: Path, overwrite: bool) -> Iterator[None]:
    """Hold a folder for one writer. The system lets go of it if the process is killed."""
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        lock.acquire()
    except Timeout:
        raise StorageError(f"Another run is writing to {folder}. Choose another folder.") from None
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        if any((folder / name).exists() for name in (INDEX, CHECKPOINT)) and not overwrite:
            raise StorageError(
                f"{folder} already holds a run. Choose another folder, or resume or overwrite it."
            )
        yield
    finally:
        lock.release()


def write(folder: Path, problem: Problem, field: AnyField, report: Report) -> None:
    """Into a claimed folder. The index is replaced last, so a failure leaves what was there."""
    tensors = {
        name: weight.cpu().contiguous().clone() if isinstance(field, Networks) else weight
        for name, weight in field.state_dict().items()
    }
    data = safetensors.torch.save(tensors)
    index = _Index(
        format=FORMAT,
        report=report,
        sha256=sha256(data).hexdigest(),
        problem=problem_to_json(problem),
        **_shape(field),
    )
    replace(weights := _weights(folder, index.sha256), data)
    replace(folder / INDEX, index.model_dump_json().encode())
    for stale in set(folder.glob(f"weights-{'[0-9a-f]' * 12}.safetensors")) - {weights}:
        stale.unlink()


def _shape(field: AnyField) -> dict[str, Any]:
    if isinstance(field, Table):
        return {"nodes": [line.nodes.tolist() for line in field.lines]}
    assert isinstance(field, Networks)
    return {"joints": field.joints, "networks": [network.blueprint for network in field.windows]}


def _field(index: _Index, tensors: dict[str, torch.Tensor], problem: Problem) -> AnyField:
    if not index.networks:
        lines = [
            Line(np.array(x), axis in problem.form.periodic) for axis, x in enumerate(index.nodes)
        ]
        return Table(lines, tensors["times"], tensors["values"])
    empty = torch.device("meta")  # the file's own tensors take their place
    field = Networks([Network.of(blueprint, empty) for blueprint in index.networks], index.joints)
    field.load_state_dict(tensors, assign=True)
    return field


def replace(path: Path, data: bytes) -> None:
    """Write a file whole, or leave it as it was."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def read(folder: Path) -> tuple[Problem, AnyField, Report]:
    folder = folder.parent if folder.name == INDEX else folder
    try:
        limits.require_at_most((folder / INDEX).stat().st_size, MOST_INDEX_BYTES, "bytes")
        raw = json.loads((folder / INDEX).read_bytes())
        if raw["format"] > FORMAT:
            raise StorageError(
                f"{folder} is in format {raw['format']}, and this pdedsl reads up to format "
                f"{FORMAT}. Upgrade pdedsl."
            )
        index = _Index.model_validate(raw)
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
