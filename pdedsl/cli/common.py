"""What several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite
from typing import Annotated

import typer

from pdedsl.errors import ProblemError

REFUSED, NOT_CONVERGED = 2, 3

Device = Annotated[str, typer.Option(help="Where a network trains: auto, cpu or cuda.")]


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except (ProblemError, OSError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(REFUSED) from None


def assignments(items: list[str] | None) -> dict[str, float]:
    """From the texts NAME=NUMBER."""
    return {name: number(text, name) for name, text in pairs(items).items()}


def pairs(items: list[str] | None) -> dict[str, str]:
    split = [item.partition("=") for item in items or ()]
    return {name.strip(): text for name, _, text in split}


def number(text: str, name: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = float("nan")
    if not isfinite(value):
        raise ProblemError(
            f"{name} is given as {text!r}, which is no number.", f"Write {name}=0.5."
        )
    return value
