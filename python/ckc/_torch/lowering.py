"""Lowers `torch.ops.ckc.launch` in Inductor, which allocates its results and calls its site."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch._inductor import ir
from torch._inductor.lowering import empty_strided, register_lowering
from torch._inductor.virtualized import V

from ckc._arrays import FULL_ALIGNMENT, Layout
from ckc._torch import rows, sites
from ckc._torch.calls import GraphCall
from ckc._torch.launch import Result, has_many_convolutions, launch, result_node
from ckc._torch.nodes import hint
from ckc._types import resolve

#: An image with fewer channels is read about as fast in any layout, and so is its filter.
_FEW_CHANNELS = 8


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


class LaunchKernel(ir.ExternKernelOut):  # type: ignore[misc]
    """It is its own result. If it has several, they are buffers that it changes in place."""

    def __init__(self, call: str, layout: Any, inputs: Sequence[Any], results: Sequence[Any] = ()):
        super().__init__(layout, [*inputs, *results], python_kernel_name="ckc")
        self.call = call
        self.mutation_outputs = [ir.MutationOutput(layout, x, self) for x in results]

    def codegen(self, wrapper: Any) -> None:
        tensors = self.inputs if self.mutation_outputs else [*self.inputs, self]
        text = sites.describe(self.call, _examples(tensors), self.get_device())
        digest = hashlib.sha256(text.encode()).hexdigest()[:12]
        name = f"ckc_{GraphCall.parse(self.call).operator}_{digest}"
        module = wrapper
        while hasattr(module, "parent_wrapper"):
            module = module.parent_wrapper
        module.add_import_once("import ckc._torch.sites")
        module.add_import_once(f"{name} = ckc._torch.sites.load({text!r})")
        arguments = [x.codegen_reference() for x in tensors]
        wrapper.writeline(f"{name}({', '.join(arguments)})")


def _in_order(x: Any, order: Sequence[int]) -> Any:
    """Copies `x` unless its axes can lie in memory in this order, slowest first."""
    ranks = [len(order) - 1 - order.index(axis) for axis in range(len(order))]
    return ir.ExternKernel.require_stride_order(x, ranks)


def _takes_images(call: GraphCall) -> bool:
    return call.is_convolution or call.operator.startswith(("group_norm", "batch_norm"))


def _is_channels_last(x: Any) -> bool:
    return bool(ir.is_storage_and_layout(x) and x.get_size()[1] != 1 and x.get_stride()[1] == 1)


def _save_channels_last() -> None:
    """Lets the images that a forward graph saves for its backward graph stay channels-last.

    Inductor gives those eager mode's strides, unless they are in a set that it fills only for its
    own convolutions.
    """
    images = V.graph.nodes_prefer_channels_last
    if V.graph.current_node in images:
        return

    def leading_sizes(node: Any) -> list[int]:
        value = node.meta.get("val")
        x = value[0] if isinstance(value, list | tuple) and value else value
        return [*map(hint, x.shape[:2])] if getattr(x, "ndim", 0) == 4 else []

    for node in V.graph.graph.nodes:
        if node.target is launch:
            if _takes_images(GraphCall.parse(node.args[0])):
                images.add(node)
                for x in node.args[1]:
                    if leading_sizes(x) and leading_sizes(x)[1] >= _FEW_CHANNELS:
                        images.add(x)
        elif leading_sizes(node) and node.target is not torch.ops.aten.permute.default:
            sources = [leading_sizes(x) for x in node.all_input_nodes if x in images]
            if leading_sizes(node) in sources:
                images.add(node)


def _choose_layouts(call: GraphCall, tensors: list[Any], result: Result) -> Result:
    """Returns the first result, perhaps channels-last. A convolution's operands follow it."""
    if not _takes_images(call):
        return result
    if has_many_convolutions(V.graph.graph):
        _save_channels_last()
        is_wanted = len(result.shape) > 3
    else:
        pairs = zip(call.names, tensors, strict=True)
        is_wanted = any(_is_channels_last(x) for name, x in pairs if name in ("x", "dy"))
    if not is_wanted:
        return result
    order, sizevars = [0, *range(2, len(result.shape)), 1], V.graph.sizevars
    for index, name in enumerate(call.names[:2] if call.is_convolution else ()):
        channels = tensors[0 if name == "w" else index].get_size()[1]
        if not (
            sizevars.statically_known_lt(channels, _FEW_CHANNELS)
            or sizevars.statically_known_equals(tensors[index].get_size()[1], 1)
        ):
            tensors[index] = _in_order(tensors[index], order)
    return result._replace(order=order)


def _updated_input(call: GraphCall, index: int) -> int | None:
    """The input that a result can be written over, as the graph only copies the result there."""
    node, name = V.graph.current_node, rows.UPDATES.get(call.results[index])
    result = result_node(node, index)
    if not name or not result or len(result.users) != 1:
        return None
    position, (copy,) = call.names.index(name), result.users
    x = node.args[1][position]
    is_copy = copy.target is torch.ops.aten.copy_.default and copy.args[0] is x
    is_alone = x.op == "placeholder" and {*x.users} == {node, copy} and node.args[1].count(x) == 1
    return position if is_copy and is_alone else None


def _dense(result: Result) -> tuple[list[Any], list[Any]]:
    """Its sizes and strides."""
    size = [sympy.sympify(n) for n in result.shape]
    return size, ir.FlexibleLayout.fill_ordered(size, result.order[::-1])


@register_lowering(launch, type_promotion_kind=None)  # type: ignore[untyped-decorator]
def _lower(text: str, tensors: list[Any], *packed: Any) -> list[Any]:
    call, tensors, (first, *others) = GraphCall.parse(text), list(tensors), Result.unpack(*packed)
    first = _choose_layouts(call, tensors, first)
    inputs = []
    for x in tensors:
        x = ir.ExternKernel.realize_input(x)
        # What Inductor computes for this launch gets the result's layout, where it has its shape.
        if isinstance(x.get_layout(), ir.FlexibleLayout) and [*x.get_size()] == [*first.shape]:
            x = _in_order(x, first.order)
        ir.as_storage_and_layout(x, freeze=True)
        inputs.append(x)

    device = inputs[0].get_device()
    if not others:
        layout = ir.FixedLayout(device, first.dtype, *_dense(first))
        return [ir.TensorBox.create(LaunchKernel(text, layout, inputs))]
    results = []
    for index, result in enumerate([first, *others]):
        if (position := _updated_input(call, index)) is None:
            results.append(empty_strided(*_dense(result), dtype=result.dtype, device=device))
        else:
            # Inductor then drops the graph's copy, which is of a tensor to itself.
            results.append(tensors[position])
    LaunchKernel(text, ir.NoneLayout(device=device), inputs, results)
    return results
