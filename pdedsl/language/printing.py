"""Text and LaTeX for the objects of the language."""

from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter


def subscripted(name: str, variables: Sequence[str]) -> str:
    """u_xx, or u_{tau,tau} where a name has several letters."""
    if not variables:
        return name
    if all(len(v) == 1 for v in variables):
        return f"{name}_{''.join(variables)}"
    return f"{name}_{{{','.join(variables)}}}"


class _Text(StrPrinter):
    def _print_Dummy(self, expr: sp.Dummy) -> str:
        return expr.name

    def _print_Float(self, expr: sp.Float) -> str:
        return f"{float(expr):.12g}"

    def _print_AppliedUndef(self, expr: AppliedUndef) -> str:
        plain = all(arg.is_Symbol for arg in expr.args)
        return expr.name if plain else self._print_Function(expr)

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        if isinstance(expr.expr, AppliedUndef):
            return subscripted(expr.expr.name, [str(v) for v in expr.variables])
        return subscripted(f"({self._print(expr.expr)})", [str(v) for v in expr.variables])

    def _print_Equality(self, expr: sp.Eq) -> str:
        return f"{self._print(expr.lhs)} = {self._print(expr.rhs)}"

    def _print_Interval(self, expr: sp.Interval) -> str:
        left, right = "[("[bool(expr.left_open)], "])"[bool(expr.right_open)]
        return f"{left}{self._print(expr.start)}, {self._print(expr.end)}{right}"


class _Latex(LatexPrinter):
    def _print_AppliedUndef(self, expr: AppliedUndef, exp: str | None = None) -> str:
        if not all(arg.is_Symbol for arg in expr.args):
            return self._print_Function(expr, exp)
        name = self._print(sp.Symbol(expr.name))
        return name if exp is None else f"{{{name}}}^{{{exp}}}"

    def _print_Function(self, expr: sp.Function, exp: str | None = None) -> str:
        if isinstance(expr, AppliedUndef) and all(arg.is_Symbol for arg in expr.args):
            return self._print_AppliedUndef(expr, exp)
        return super()._print_Function(expr, exp)

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        if isinstance(expr.expr, AppliedUndef):
            variables = " ".join(self._print(v) for v in expr.variables)
            return rf"\partial_{{{variables}}} {self._print(expr.expr)}"
        return super()._print_Derivative(expr)


def show(item: Any, latex: bool = False) -> str:
    """An expression or an object of the language, with u_xx for Derivative(u(x), x, x)."""
    if isinstance(item, Printable):
        return item.render(latex)
    return (_Latex() if latex else _Text()).doprint(item)


class Printable:
    """Gives `str`, `sympy.latex` and notebook display from one `render` method."""

    def render(self, latex: bool) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.render(False)

    def _latex(self, _printer: Any) -> str:
        return self.render(True)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.render(True)}$"


def plain_text(text: str, latex: bool) -> str:
    """A name from a file stays text in LaTeX too."""
    safe = "".join(c if c.isalnum() or c in " '.,-" else " " for c in text)
    return rf"\text{{{safe}}}" if latex else text
