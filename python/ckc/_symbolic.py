"""Sizes that an operator gets only at run time.

An operator's shapes and strides are computed by the same code whether they are integers or
`Symbolic`. Two sizes are equal only if they are so for all values of their names. So the
stride `768 * t` continues an axis of `t` rows of 768, and a stride with a name of its own does not.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ckc._errors import InputError

Extent: TypeAlias = "int | Symbolic"

_OPERATORS = {"+": operator.add, "-": operator.sub, "/": operator.floordiv, "%": operator.mod}


class Formula(NamedTuple):
    """A factor that is not a name."""

    operator: str
    left: Extent
    right: Extent

    def __str__(self) -> str:
        left, right = (x if isinstance(x, int) else f"({x})" for x in self[1:])
        return f"({left} {self.operator} {right})"


@dataclass(frozen=True)
class Symbolic:
    """An integer times one or more factors. Its text is a formula, as a manifest has them."""

    coefficient: int
    factors: tuple[str | Formula, ...]
    #: A likely value. `<` and `>` compare these, so they prove nothing of the other values.
    typical: int = field(compare=False)

    @staticmethod
    def named(name: str, typical: int = 256) -> Symbolic:
        return Symbolic(1, (name,), typical)

    def __repr__(self) -> str:
        numbers = [self.coefficient] if self.coefficient != 1 else []
        return " * ".join(map(str, [*numbers, *self.factors]))

    def __lt__(self, other: Extent) -> bool:
        return self.typical < typical(other)

    def __gt__(self, other: Extent) -> bool:
        return self.typical > typical(other)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self.coefficient < 0 else self

    def __mul__(self, other: Extent) -> Any:
        coefficient, factors = _parts(other)
        value = self.typical * typical(other)
        return _product(self.coefficient * coefficient, Counter(self.factors) + factors, value)

    def __add__(self, other: Extent) -> Any:
        first = self.factors[0]
        is_sum = _parts(self) == (1, {first: 1}) and isinstance(first, Formula) and first[0] == "+"
        if is_sum and isinstance(other, int) and isinstance(first[2], int):
            return first[1] + (first[2] + other)  # type: ignore[operator]
        return _formula("+", self, other) if other else self

    def __sub__(self, other: Extent) -> Any:
        return self + -other if isinstance(other, int) else _formula("-", self, other)

    def __rsub__(self, other: int) -> Any:
        return _formula("-", other, self)

    def __floordiv__(self, other: Extent) -> Any:
        coefficient, factors = _parts(other)
        if self.coefficient % coefficient or factors - Counter(self.factors):
            if min(self.coefficient, coefficient) < 0:
                raise InputError(f"cannot divide {self} by {other}, as only sizes may be divided")
            return _formula("/", self, other)
        value = self.typical // typical(other)
        return _product(self.coefficient // coefficient, Counter(self.factors) - factors, value)

    def __mod__(self, other: Extent) -> Any:
        return 0 if self // other * other == self else _formula("%", self, other)

    __rmul__, __radd__ = __mul__, __add__


def typical(size: Extent) -> int:
    return size.typical if isinstance(size, Symbolic) else size


def names_in(size: Extent) -> Iterator[str]:
    for factor in size.factors if isinstance(size, Symbolic) else ():
        if isinstance(factor, str):
            yield factor
        else:
            yield from (*names_in(factor.left), *names_in(factor.right))


def _parts(size: Extent) -> tuple[int, Counter[str | Formula]]:
    if isinstance(size, Symbolic):
        return size.coefficient, Counter(size.factors)
    return size, Counter()


def _product(coefficient: int, factors: Counter[str | Formula], value: int) -> Extent:
    if not coefficient or not factors:
        return coefficient
    return Symbolic(coefficient, tuple(sorted(factors.elements(), key=str)), value)


def _formula(name: str, left: Extent, right: Extent) -> Symbolic:
    value = _OPERATORS[name](typical(left), typical(right))
    return Symbolic(1, (Formula(name, left, right),), value)
