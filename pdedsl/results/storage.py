"""A solution's folder: `solution.json`, and the safetensors file that it names."""

import json
import os
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, Field

from pdedsl import limits
from pdedsl.errors import StorageError
from pdedsl.language.problem import Problem
from pdedsl.pinn.field import Field as Networks
from pdedsl.pinn.networks import Blueprint, Network
from pdedsl.pinn.settings import MOST_WINDOWS
from pdedsl.report import Report
from pdedsl.results.problems import problem_from_json, problem_to_json

FORMAT = 1
INDEX = "solution.json"
MOST_INDEX_BYTES = 2**25
READ_CALLS = 10 * limits.SYMPY_CALLS


class _Index(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
    format: int
    report: Report
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    joints: tuple[float, ...]
    networks: Annotated[tuple[Blueprint, ...], Field(min_length=1, max_length=MOST_WINDOWS)]
    problem: dict[str, Any]


def _weights(folder: Path, digest: str) -> Path:
    return folder / f"weights-{digest[:12]}.safetensors"


def claim(folder: Path, overwrite: bool) -> None:
    """Make sure that a solution can be written here, before any time is spent on one."""
    if (folder / INDEX).exists() and not overwrite:
        raise StorageError(
            f"{folder} already holds a solution. Choose another folder, or ask to overwrite it."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error.strerror}.") from error


def write(folder: Path, problem: Problem, field: Networks, report: Report, overwrite: bool) -> None:
    """The index is replaced last and at once, so a failure leaves an earlier solution whole."""
    claim(folder, overwrite)
    tensors = {name: weight.cpu().clone() for name, weight in field.state_dict().items()}
    data = safetensors.torch.save(tensors)
    index = _Index(
        format=FORMAT,
        report=report,
        sha256=sha256(data).hexdigest(),
        joints=field.joints,
        networks=tuple(network.blueprint for network in field.windows),
        problem=problem_to_json(problem),
    )
    try:
        _replace(weights := _weights(folder, index.sha256), data)
        _replace(folder / INDEX, index.model_dump_json().encode())
        for stale in set(folder.glob(f"weights-{'[0-9a-f]' * 12}.safetensors")) - {weights}:
            stale.unlink()
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error.strerror}.") from error


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(folder: Path) -> tuple[Problem, Networks, Report]:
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
        with torch.device("meta"):  # the file's own tensors take their place
            field = Networks([Network.of(blueprint) for blueprint in index.networks], index.joints)
        field.load_state_dict(safetensors.torch.load(data), assign=True)
        problem = limits.bounded(lambda: problem_from_json(index.problem), "reading", READ_CALLS)
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except Exception as error:  # damaged data can fail anywhere in sympy
        raise StorageError(f"The solution in {folder} is damaged: {error!r}") from error
    return problem, field, index.report
