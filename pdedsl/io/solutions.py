"""A solution's folder: `solution.json`, and the safetensors file that it names."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import safetensors.torch
from pydantic import BaseModel, ConfigDict, Field

from pdedsl import limits
from pdedsl.analysis.fields import Field as AnyField
from pdedsl.engines.choice import ENGINES
from pdedsl.errors import StorageError
from pdedsl.io.files import FORMAT, INDEX, LAST_MIGRATED, checksum, replace, require_intact
from pdedsl.io.migrations import migrate_index
from pdedsl.io.problems import problem_from_json, problem_to_json
from pdedsl.problem import ExpandedProblem, Problem
from pdedsl.runtime.report import Report

MOST_INDEX_BYTES = 2**28
READ_CALLS = 10 * limits.SYMPY_CALLS


class _Index(BaseModel):
    """`sha256` is that of the weights, and `field` is what the engine needs beside them.

    `expanded` says that the solution is of an `ExpandedProblem`.
    """

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
    report: Report
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    field: dict[str, Any]
    problem: dict[str, Any]
    expanded: bool


def _weights(folder: Path, digest: str) -> Path:
    return folder / f"weights-{digest[:12]}.safetensors"


def write(folder: Path, problem: Problem, field: AnyField, report: Report) -> None:
    """Into a claimed folder. The index is replaced last, so a failure leaves what was there."""
    shape, tensors = ENGINES[report.method].store(field)
    data = safetensors.torch.save(tensors)
    digest = sha256(data).hexdigest()
    index = _Index(
        report=report,
        sha256=digest,
        field=shape,
        problem=problem_to_json(problem),
        expanded=isinstance(problem, ExpandedProblem),
    )
    entries = {"format": FORMAT, **json.loads(index.model_dump_json())}
    entries["checksum"] = checksum(entries)
    replace(weights := _weights(folder, digest), data)
    replace(folder / INDEX, json.dumps(entries, separators=(",", ":")).encode())
    for stale in set(folder.glob(f"weights-{'[0-9a-f]' * 12}.safetensors")) - {weights}:
        stale.unlink()


def read(folder: Path) -> tuple[Problem, AnyField, Report]:
    folder = folder.parent if folder.name == INDEX else folder
    try:
        limits.require_at_most((folder / INDEX).stat().st_size, MOST_INDEX_BYTES, "bytes")
        raw = json.loads((folder / INDEX).read_bytes())
        require_intact(raw, folder / INDEX)
        entries = raw if raw["format"] > LAST_MIGRATED else migrate_index(raw)
        index = _Index(**{name: entries[name] for name in _Index.model_fields})
        data = _weights(folder, index.sha256).read_bytes()
        if sha256(data).hexdigest() != index.sha256:
            raise ValueError("the weights are truncated or changed")
        problem = limits.bounded(
            lambda: problem_from_json(index.problem, index.expanded), "reading", READ_CALLS
        )
        engine = ENGINES[index.report.method]
        field = engine.restore(index.field, safetensors.torch.load(data), problem.system)
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except Exception as error:  # damaged data can fail anywhere in sympy
        raise StorageError(f"The solution in {folder} is damaged: {error!r}") from error
    return problem, field, index.report
