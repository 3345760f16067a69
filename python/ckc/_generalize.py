"""Finds the sizes that vary between calls, so that one program can serve them all.

From the layouts of a few calls, `generalize` makes a template with a name for each size that
varies. Sizes that are equal in every call share a name, and a stride that follows from the sizes
is written in their terms:

    call 1     shape (2, 20, 64)   strides (1280, 64, 1)
    call 2     shape (2, 21, 64)   strides (1344, 64, 1)
    template   shape (2, t, 64)    strides (64 * t, 64, 1)
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ckc._arrays import MAX_SIZE, Layout
from ckc._compiled import Unit
from ckc._dispatch import Plan, device_at
from ckc._errors import InputError
from ckc._symbolic import Symbolic, names_in

Layouts: TypeAlias = Mapping[str, Layout]
#: One size or stride, as each of the calls has it.
_Values: TypeAlias = tuple[int, ...]

#: How many values of a size get programs of their own, before one program serves all the rest.
#: A weight's sizes differ from layer to layer, but have few values, so they get more.
_FIXED_LENGTHS, _FIXED_OTHERS = 2, 8
#: How many earlier calls a new one is compared with.
_REMEMBERED = 64
_MAX_FAMILIES = 4096


def generalize(examples: Sequence[Layouts]) -> tuple[dict[str, Layout], dict[str, int]]:
    """The template, and the values that its names have in the last example."""
    symbols: dict[_Values, Symbolic] = {}

    def size(values: _Values) -> Any:
        if len(set(values)) == 1:
            return values[0]
        return symbols.setdefault(values, Symbolic.named(f"size_{len(symbols)}", values[-1]))

    def stride(values: _Values, spans: Sequence[tuple[_Values, Any]]) -> Any:
        for known, span in reversed(spans):
            if known[0] and values == tuple(values[0] // known[0] * n for n in known):
                return values[0] // known[0] * span
        # The factor tells the compiler that rows stay aligned.
        unit = math.gcd(*values, 16)
        return unit * size(tuple(n // unit for n in values))

    template = {}
    for name, last in examples[-1].items():
        sizes = list(zip(*(each[name].shape for each in examples), strict=True))
        steps = list(zip(*(each[name].strides for each in examples), strict=True))
        shape, strides = tuple(map(size, sizes)), [0] * len(sizes)
        spans: list[tuple[_Values, Any]] = []
        for axis in sorted(range(len(shape)), key=lambda axis: abs(last.strides[axis])):
            if shape[axis] != 1:
                strides[axis] = stride(steps[axis], spans)
                span = tuple(a * b for a, b in zip(sizes[axis], steps[axis], strict=True))
                spans.append((span, shape[axis] * strides[axis]))
        alignment = min(each[name].alignment for each in examples)
        template[name] = Layout(last.dtype, shape, tuple(strides), alignment)
    return template, {str(symbol): values[-1] for values, symbol in symbols.items()}


class Template:
    """A program for all calls that differ from some examples only as those differ."""

    def __init__(self, examples: Sequence[Layouts], trace: Callable[[Layouts], Unit]) -> None:
        self._examples, self._trace = examples, trace
        self._layouts, _ = generalize(examples)
        self.unit = trace(self._layouts)

    def plan(self, layouts: Layouts) -> Plan | None:
        """None if the program does not serve these layouts."""
        found, sizes = generalize([*self._examples, layouts])
        if found != self._layouts or not all(0 < n <= MAX_SIZE for n in sizes.values()):
            return None
        return self.unit.plan()._replace(sizes=sizes, fixed=lambda: self._trace(layouts).plan())


@dataclass
class _Family:
    """The calls of one operator that differ only in sizes and strides."""

    #: Those that got programs of their own.
    fixed: list[Layouts] = field(default_factory=list)
    templates: list[Template] = field(default_factory=list)

    def find_examples(self, new: Layouts, steady: Collection[tuple[str, int]]) -> list[Layouts]:
        """Earlier calls that all differ from the new one in the same way, if there are enough."""
        alike: dict[tuple[Layout, ...], list[Layouts]] = {}
        for old in self.fixed:
            template, sizes = generalize([old, new])
            if not sizes:
                return []
            examples = alike.setdefault(tuple(template.values()), [])
            examples.append(old)
        for layouts, examples in sorted(alike.items(), key=lambda each: _count_names(each[0])):
            shapes = {name: each.shape for name, each in zip(new, layouts, strict=True)}
            is_length = all(isinstance(shapes[name][axis], int) for name, axis in steady)
            if len(examples) >= (_FIXED_LENGTHS if is_length else _FIXED_OTHERS):
                return [*examples, new]
        return []


def _count_names(layouts: Sequence[Layout]) -> int:
    return len({name for x in layouts for n in x.shape + x.strides for name in names_in(n)})


_families: dict[Hashable, _Family] = {}


def choose_plan(
    key: Hashable,
    layouts: Layouts,
    place: int,
    steady: Collection[tuple[str, int]],
    trace: Callable[[Layouts], Unit],
) -> Plan:
    """Plans a call that is new. `key` covers all that `trace` depends on, other than the layouts.

    `steady` lists the arrays' axes that are not lengths, and so rarely have many values.
    """
    if key is None or any(each.is_empty for each in layouts.values()):
        return trace(layouts).plan()
    # A tuning file knows a program by its fixed sizes.
    if os.environ.get("CKC_TUNING") and (unit := trace(layouts)).is_tuned(device_at(place).target):
        return unit.plan()
    kinds = [
        (n, x.dtype, x.alignment, *(size == 1 for size in x.shape)) for n, x in layouts.items()
    ]
    if len(_families) >= _MAX_FAMILIES:
        _families.clear()
    family = _families.setdefault((key, *kinds), _Family())
    # A call keeps its program, and so the bits of its result.
    if layouts in family.fixed:
        return trace(layouts).plan()
    for template in family.templates:
        if plan := template.plan(layouts):
            return plan
    if examples := family.find_examples(layouts, steady):
        try:
            template = Template(examples, trace)
        except InputError:
            # The operator needs one of those sizes fixed, or else will refuse this call too.
            pass
        else:
            if plan := template.plan(layouts):
                family.templates.append(template)
                return plan
    plan = trace(layouts).plan()
    family.fixed = [*family.fixed, layouts][-_REMEMBERED:]
    return plan
