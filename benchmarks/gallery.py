"""Draw the pictures of docs/gallery.md."""

from pathlib import Path

from PIL import Image

from benchmarks.cases import CLASS_A, CLASS_B, case
from pdedsl import solve
from pdedsl.grid.layout import why_no_grid

if __name__ == "__main__":
    (folder := Path("docs/images")).mkdir(exist_ok=True)
    for name in ("paper", *CLASS_A, *CLASS_B):
        problem, path = case(name).problem, folder / f"{name}.png"
        solve(problem, method="pinn" if why_no_grid(problem.form) else "grid").plot().savefig(
            path, dpi=70
        )
        Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)
