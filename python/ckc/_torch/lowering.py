"""Lowers `torch.ops.ckc.launch` in Inductor, which allocates its result and calls its site."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import sympy
from torch._inductor import ir
from torch._inductor.lowering import register_lowering
from torch._inductor.virtualized import V

from ckc._arrays import FULL_ALIGNMENT, Layout
from ckc._torch import sites
from ckc._torch.calls import GraphCall
from ckc._torch.launch import has_many_convolutions, launch
from ckc._types import resolve


def _examples(tensors: Sequence[Any]) -> list[list[Layout]]:
    """The tensors' layouts. With symbolic sizes, they are given for three sets of values."""
    layouts = [x.get_layout() for x in tensors]
    sizevars = V.graph.sizevars
    numbers = [sizevars.simplify(n) for x in layouts for n in (*x.size, *x.stride, x.offset)]
    symbols = sorted({s for n in numbers for s in n.free_symbols}, key=str)

    def at(turn: int) -> list[Layout]:
        # Odd steps that differ among the symbols, so that no alignment or equality is by chance.
        values = {
            symbol: sizevars.optimization_hint(symbol, fallback=64)
            + turn * (turn * (6 * index + 2) + 67)
            for index, symbol in enumerate(symbols)
        }

        def evaluate(*sizes: Any) -> tuple[int, ...]:
            return tuple(int(sympy.sympify(sizevars.simplify(n)).xreplace(values)) for n in sizes)

        return [
            Layout(
                resolve(x.dtype),
                evaluate(*x.size),
                evaluate(*x.stride),
                math.gcd(evaluate(x.offset)[0] * x.dtype.itemsize, FULL_ALIGNMENT),
            )
            for x in layouts
        ]

    return [at(turn) for turn in range(3 if symbols else 1)]


class Launch(ir.ExternKernelOut):  # type: ignore[misc]
    def __init__(self, call: str, layout: Any, inputs: Sequence[Any]) -> None:
        super().__init__(layout, inputs, python_kernel_name="ckc")
        self.call = call

    def codegen(self, wrapper: Any) -> None:
        text = sites.describe(self.call, _examples([*self.inputs, self]), self.get_device())
        digest = hashlib.sha256(text.encode()).hexdigest()[:12]
        name = f"ckc_{GraphCall.parse(self.call).operator}_{digest}"
        module = wrapper
        while hasattr(module, "parent_wrapper"):
            module = module.parent_wrapper
        module.add_import_once("import ckc._torch.sites")
        module.add_import_once(f"{name} = ckc._torch.sites.load({text!r})")
        arguments = [x.codegen_reference() for x in (*self.inputs, self)]
        wrapper.writeline(f"{name}({', '.join(arguments)})")


def _in_order(x: Any, order: Sequence[int]) -> Any:
    """Copies `x` unless its axes can lie in memory in this order, slowest first."""
    ranks = [len(order) - 1 - order.index(axis) for axis in range(len(order))]
    return ir.ExternKernel.require_stride_order(x, ranks)


def _wants_channels_last(x: Any) -> bool:
    if has_many_convolutions(V.graph.graph):
        return len(x.get_size()) > 3
    return bool(ir.is_storage_and_layout(x) and x.get_size()[1] != 1 and x.get_stride()[1] == 1)


@register_lowering(launch, type_promotion_kind=None)  # type: ignore[untyped-decorator]
def _lower(text: str, tensors: list[Any], size: Any, order: list[int], dtype: Any) -> Any:
    call, tensors = GraphCall.parse(text), list(tensors)
    if call.operator.startswith("conv") and _wants_channels_last(tensors[0]):
        order = [0, *range(2, len(size)), 1]
        # An image of a few channels is read about as fast in any layout, and so is its filter.
        if not V.graph.sizevars.statically_known_lt(tensors[0].get_size()[1], 8):
            tensors[0] = _in_order(tensors[0], order)
            if not V.graph.sizevars.statically_known_equals(tensors[1].get_size()[1], 1):
                tensors[1] = _in_order(tensors[1], order)
    elif call.operator == "group_norm" and _wants_channels_last(tensors[0]):
        order = [0, *range(2, len(size)), 1]
    inputs = []
    for x in tensors:
        x = ir.ExternKernel.realize_input(x)
        # What Inductor computes for this launch gets the result's layout, where it has its shape.
        if isinstance(x.get_layout(), ir.FlexibleLayout) and list(x.get_size()) == list(size):
            x = _in_order(x, order)
        ir.as_storage_and_layout(x, freeze=True)
        inputs.append(x)
    size = [sympy.sympify(n) for n in size]
    strides = ir.FlexibleLayout.fill_ordered(size, order[::-1])
    layout = ir.FixedLayout(inputs[0].get_device(), dtype, size, strides)
    return ir.TensorBox.create(Launch(text, layout, inputs))
