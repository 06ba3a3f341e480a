"""Progress on standard error: a live line on a terminal, and plain lines elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite

from rich.console import Console

from pdedsl.runtime.report import Progress, Watcher

QUIET_SECONDS = 10


@contextmanager
def watching() -> Iterator[Watcher]:
    console = Console(
        stderr=True, highlight=False, markup=False, soft_wrap=True, force_jupyter=False
    )
    stage, due = -1, 0.0

    def watch(progress: Progress) -> None:
        nonlocal stage, due
        if progress.stage != stage or progress.seconds > due:
            stage, due = progress.stage, progress.seconds + QUIET_SECONDS
            console.print(_line(progress))
        status.update(_line(progress))

    with console.status("compiling") as status:
        yield watch


def _line(p: Progress) -> str:
    parts = [f"{p.seconds:6.1f} s", f"stage {p.stage + 1}", f"step {p.step}"]
    parts += [f"loss {p.loss:.1e}"] if p.loss is not None else []
    parts += [f"k {p.k:.3g}"] if p.k else []
    parts += [f"window {p.window + 1}"] if p.window else []
    parts += [f"error estimate {p.estimate:.1e}"] if isfinite(p.estimate) else []
    return "  ".join(parts)
