"""What part each unknown plays."""

from dataclasses import dataclass

from pdedsl.arrays import Indices
from pdedsl.engines.classical.owners import jets_of, owners
from pdedsl.ir.system import Statement, System


@dataclass(frozen=True)
class Roles:
    """A `diffused` unknown has second derivatives, and a `carried` one only first ones, in its own
    equation. A `pressure` enforces a constraint on the diffused ones. The rest have no derivatives.
    """

    owners: Indices
    diffused: frozenset[int]
    carried: frozenset[int]
    pressures: frozenset[int]

    @property
    def with_conditions(self) -> list[int]:
        return sorted(self.diffused | self.carried | self.pressures)


def find_roles(system: System) -> Roles:
    own = owners(system)
    orders = [_orders(equation, system) for equation in system.equations]
    diffused = {int(u) for u, order in zip(own, orders, strict=True) if order.get(u) == 2}
    carried, pressures = set(), set()
    for u, order, equation in zip(own.tolist(), orders, system.equations, strict=True):
        pushes = any(other.get(u) == 1 for other in orders)
        if order.get(u) == 1:
            carried.add(u)
        elif u not in order and pushes and set(order) <= diffused and not equation.expr.terms:
            pressures.update([u] * (max(order.values(), default=0) == 1))
    return Roles(own, frozenset(diffused), frozenset(carried), frozenset(pressures))


def _orders(statement: Statement, system: System) -> dict[int, int]:
    """In space, of each unknown that it differentiates there."""
    d, orders = system.variables.dimension, dict[int, int]()
    for jet in jets_of(statement, system.variables):
        if order := sum(jet.orders[:d]):
            orders[jet.unknown] = max(orders.get(jet.unknown, 0), order)
    return orders


def is_quasi_static(system: System) -> bool:
    """Whether an equation of an evolution is elliptic, as it has no rate outside its graphs."""
    v = system.variables
    smooth_parts = [v.jets_in(equation.expr.single) for equation in system.equations]
    return v.evolves and any(
        any(map(v.space_order, jets)) and not any(map(v.time_order, jets)) for jets in smooth_parts
    )
