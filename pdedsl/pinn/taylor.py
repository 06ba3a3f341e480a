"""Forward jets: push a value and its derivatives through a function in one pass."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import torch
from numpy.polynomial import Polynomial
from sympy.utilities.iterables import multiset_partitions
from torch import Tensor

from pdedsl.compiler.operators import Operator, closure, partial

Derivatives = Callable[[Tensor, int], list[Tensor]]


class JetPlan:
    """A jet is a tensor whose first axis runs over `operators`. The value comes first."""

    def __init__(self, operators: tuple[Operator, ...], inputs: int) -> None:
        self.operators, self.inputs = closure(operators, inputs), inputs
        self.index = {operator: n for n, operator in enumerate(self.operators)}
        self.order = max(sum(orders) for operator in self.operators for orders, _ in operator)
        self._products = [self._faa_di_bruno(operator) for operator in self.operators[1:]]

    @staticmethod
    @cache
    def of(operators: tuple[Operator, ...], inputs: int) -> "JetPlan":
        return JetPlan(operators, inputs)

    def coordinate(self, x: Tensor, axis: int) -> Tensor:
        """The jet of one coordinate."""
        unit = tuple(int(i == axis) for i in range(self.inputs))
        slopes = [dict(operator).get(unit, 0.0) for operator in self.operators[1:]]
        return torch.stack([x, *(torch.full_like(x, slope) for slope in slopes)])

    def compose(self, function: Derivatives, jet: Tensor) -> Tensor:
        """The jet of function(z), from the jet of z."""
        z = jet.unbind(0)
        f = function(z[0], self.order)
        result = [f[0]]
        for own, products in zip(z[1:], self._products, strict=True):
            channel = f[1] * own
            for degree, terms in products.items():
                channel = torch.addcmul(channel, f[degree], _polynomial(terms, z))
            result.append(channel)
        return torch.stack(result)

    def _faa_di_bruno(self, operator: Operator) -> dict[int, dict[tuple[int, ...], float]]:
        """For each m >= 2, the products of lower channels that the m-th derivative multiplies."""
        products: dict[int, dict[tuple[int, ...], float]] = defaultdict(lambda: defaultdict(float))
        for orders, coefficient in operator:
            axes = [axis for axis, n in enumerate(orders) for _ in range(n)]
            for blocks in multiset_partitions(len(axes)) if len(axes) > 1 else ():
                if len(blocks) > 1:
                    channels = sorted(self._channel([axes[i] for i in block]) for block in blocks)
                    products[len(blocks)][tuple(channels)] += coefficient
        return products

    def _channel(self, axes: Iterable[int]) -> int:
        return self.index[partial(tuple(map(list(axes).count, range(self.inputs))))]


def _polynomial(terms: dict[tuple[int, ...], float], z: Sequence[Tensor]) -> Tensor:
    total = None
    for (first, *middle, last), coefficient in terms.items():
        product = z[first]
        for channel in middle:
            product = product * z[channel]
        if total is None:
            total = product * z[last] if coefficient == 1 else coefficient * product * z[last]
        else:
            total = torch.addcmul(total, product, z[last], value=coefficient)
    assert total is not None
    return total


@cache
def _tanh_factor(n: int) -> Polynomial:
    """The n-th derivative of tanh is (1 - t²) times this polynomial in t = tanh."""
    return Polynomial([1.0]) if n == 1 else (Polynomial([1, 0, -1]) * _tanh_factor(n - 1)).deriv()


def tanh(z: Tensor, order: int) -> list[Tensor]:
    t = z.tanh()
    result = [t, 1 - t * t] if order else [t]
    for n in range(2, order + 1):
        first, *rest = _tanh_factor(n).coef[::-1].tolist()
        factor = first
        for c in rest:
            factor = factor * t + c if c else factor * t
        result.append(factor * result[1])
    return result


def sin(z: Tensor, order: int) -> list[Tensor]:
    result = [z.sin(), z.cos()] if order else [z.sin()]
    while len(result) <= order:
        result.append(-result[-2])
    return result


def silu(z: Tensor, order: int) -> list[Tensor]:
    sigmoid = [d / 2 ** (n + 1) for n, d in enumerate(tanh(z / 2, order))]
    sigmoid[0] = sigmoid[0] + 0.5
    return [z * d + n * sigmoid[n - 1] if n else z * d for n, d in enumerate(sigmoid)]


def relu(z: Tensor, order: int) -> list[Tensor]:
    return [z.relu(), (z > 0).to(z.dtype), *[torch.zeros_like(z)] * (order - 1)]


def square(z: Tensor, order: int) -> list[Tensor]:
    return [z * z, 2 * z, torch.full_like(z, 2.0), *[torch.zeros_like(z)] * (order - 2)]


def log(z: Tensor, order: int) -> list[Tensor]:
    result = [z.log(), 1 / z]
    for n in range(1, order):
        result.append(-n * result[-1] / z)
    return result


ACTIVATIONS: dict[str, Derivatives] = {"tanh": tanh, "sin": sin, "silu": silu, "relu": relu}
