"""The command line. Heavy modules load inside each command, so that help comes at once."""

import sys
from io import TextIOWrapper

import typer

from pdedsl.cli import problems, runs

app = typer.Typer(
    help="Solve PDEs with jumps, thresholds and obstacles, stated in sympy.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.callback()
def _write_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


for command in (
    problems.new, problems.check, problems.explain, problems.solve, problems.bracket,
    runs.verify, runs.plot, runs.export,
):  # fmt: skip
    app.command()(command)
