"""Constant-coefficient differential operators: what a residual asks an engine for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

Orders = tuple[int, ...]
Operator = tuple[tuple[Orders, float], ...]


@dataclass(frozen=True)
class Channel:
    """An operator applied to an unknown. A Laplacian is one channel in any dimension."""

    unknown: int
    operator: Operator

    @property
    def is_value(self) -> bool:
        return not any(n for orders, _ in self.operator for n in orders)


def partial(orders: Orders) -> Operator:
    return ((orders, 1.0),)


def below(orders: Orders) -> Iterator[Orders]:
    """Every lower derivative that the chain rule needs for this one."""
    return (lower for lower in product(*(range(n + 1) for n in orders)) if lower != orders)


def closure(operators: Iterable[Operator], inputs: int) -> tuple[Operator, ...]:
    """The operators and all that they rest on, with the value first."""
    wanted = set(operators) | {partial((0,) * inputs)}
    wanted |= {partial(lower) for op in wanted for orders, _ in op for lower in below(orders)}
    return tuple(sorted(wanted, key=lambda op: (max(sum(orders) for orders, _ in op), op)))
