"""The command line. Heavy modules load inside each command, so that help comes at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import typer

from pdedsl.errors import ProblemError

REFUSED, NOT_CONVERGED = 2, 3

app = typer.Typer(
    help="Solve PDEs with jumps, thresholds and obstacles, stated in sympy.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

File = Annotated[Path, typer.Argument(help="A Python file that defines `problem`.")]
Branch = Annotated[Literal["maximal", "minimal"], typer.Option(help="If there are several.")]


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (ProblemError, OSError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(REFUSED) from None


@app.command()
def solve(
    file: File,
    out: Annotated[Path | None, typer.Option(help="The run folder. Default: runs/NAME.")] = None,
    tol: Annotated[float | None, typer.Option(help="The relative L2 error to reach.")] = None,
    seconds: Annotated[float | None, typer.Option(help="Stop after this time.")] = None,
    steps: Annotated[int | None, typer.Option(help="Stop after so many steps.")] = None,
    seed: int = 0,
    branch: Branch = "maximal",
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run.")] = False,
) -> None:
    """Solve a problem, and write the solution and a figure. Exit 3 if it did not converge."""
    from pdedsl.problem_file import blamed_on, read_problem

    with _refusals():
        problem = read_problem(file)
        from pdedsl import solver
        from pdedsl.cli.progress import watching
        from pdedsl.results.plots import save_figure

        out = out or _unused(Path("runs") / file.stem)
        with blamed_on(file), watching() as progress:
            solution = solver.solve(
                problem, tol, seconds, steps, seed, branch=branch, device=device, out=out,
                overwrite=overwrite, progress=progress,
            )  # fmt: skip
        save_figure(solution.plot(), out / "solution.png")
    typer.echo(f"{solution}\nWrote the solution and solution.png to {out}")
    raise typer.Exit(0 if solution.converged else NOT_CONVERGED)


@app.command()
def check(file: File) -> None:
    """Declare and compile a problem, without solving it."""
    from pdedsl.problem_file import blamed_on, read_problem

    with _refusals():
        problem = read_problem(file)
        from pdedsl.compiler.compile import compile_problem

        with blamed_on(file):
            compile_problem(problem)
    typer.echo(f"{problem}\n\n{file} is complete, and compiles.")


@app.command()
def explain(
    file: File,
    plot: Annotated[Path | None, typer.Option(help="Draw f beside f_k into this image.")] = None,
    k: Annotated[list[float] | None, typer.Option(min=1e-300, help="A k to draw.")] = None,
    branch: Branch = "maximal",
) -> None:
    """Show the inclusion, its regularization f_k, the residuals and the chosen defaults."""
    from pdedsl.problem_file import blamed_on, read_problem

    with _refusals():
        problem = read_problem(file)
        from pdedsl.explain import joined, sections
        from pdedsl.solver import prepare

        with blamed_on(file):
            plan = prepare(problem, branch)
            parts = {"Problem": str(problem), **sections(plan.compiled), "Defaults": str(plan)}
        typer.echo(joined(parts), nl=False)
        if plot:
            from pdedsl.results.graph_plots import plot_graphs
            from pdedsl.results.plots import save_figure

            save_figure(plot_graphs(plan.compiled, tuple(k or ())), plot)


@app.command()
def plot(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    out: Annotated[Path | None, typer.Option(help="The image. Default: RUN/solution.png.")] = None,
) -> None:
    """Draw a saved solution."""
    from pdedsl.results.plots import save_figure
    from pdedsl.results.solution import load

    with _refusals():
        save_figure(load(run).plot(), out := out or run / "solution.png")
    typer.echo(f"Wrote {out}")


def _unused(folder: Path) -> Path:
    names = (folder.with_name(f"{folder.name}-{n}") if n > 1 else folder for n in count(1))
    return next(name for name in names if not name.exists())
