"""Regression tests for your own problems."""

import os
from difflib import unified_diff
from pathlib import Path

from pdedsl.compiler.compile import compile_problem
from pdedsl.explain import joined, sections
from pdedsl.language.problem import Problem

RENEW = "PDEDSL_RENEW"


def snapshot(problem: Problem) -> str:
    """Each stage of the compilation, as readable text that is the same in every process."""
    compiled = compile_problem(problem)
    programs = "\n\n".join(str(block.program) for block in compiled.shifted)
    return joined({"Problem": str(problem), **sections(compiled), "Torch programs": programs})


def assert_snapshot(problem: Problem, path: str | os.PathLike[str]) -> None:
    """Compare with a golden file. With PDEDSL_RENEW=1 in the environment, write it instead."""
    path, text = Path(path), snapshot(problem)
    if os.environ.get(RENEW) == "1":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    if not path.exists():
        raise AssertionError(f"There is no snapshot {path}. Run with {RENEW}=1 to write it.")
    golden = path.read_text("utf-8-sig").splitlines()
    if changes := list(unified_diff(golden, text.splitlines(), str(path), "now", lineterm="")):
        raise AssertionError("\n".join([*changes, f"Run with {RENEW}=1 to accept this."]))
