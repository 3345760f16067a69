"""Adds nodes to a graph of ATen ops, each with the fake value that later steps need."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from ckc._torch.calls import GraphCall
from ckc._torch.launch import Result, launch
from ckc._torch.nodes import hint, name_of, value_of
from ckc._torch.steps import UnsupportedError

aten = torch.ops.aten
_RESHAPES = ("view", "_unsafe_view", "reshape", "unsqueeze", "squeeze")


class View(NamedTuple):
    """`expand`, `permute` or `view`, and its list of sizes or axes."""

    op: Any
    argument: Sequence[Any]


def same_shape(a: Any, b: Any) -> bool:
    return bool(a.ndim == b.ndim and statically_known_true(sym_eq(a.shape, b.shape)))


def can_group_heads(q: Any, k: Any, v: Any) -> bool:
    """Whether attention may read `k` and `v` in place of copies that repeat their heads."""
    # A single query head would be broadcast to the repeated heads, so those must stay.
    return q.ndim > 2 and hint(q.shape[-3]) > 1 and same_shape(k[..., 0], v[..., 0])


def as_view(node: Any) -> tuple[View, View] | None:
    """For a reshape or a permutation, the view and its inverse."""
    name = name_of(node)
    if name not in (*_RESHAPES, "permute", "t", "transpose"):
        return None
    source, result = value_of(node.args[0]), value_of(node)
    if source.dtype != result.dtype:
        return None
    if name in _RESHAPES:
        return View(aten.view.default, result.shape), View(aten.view.default, source.shape)
    order = list(range(source.ndim))
    if name == "permute":
        order = [axis % source.ndim for axis in node.args[1]]
    elif source.ndim > 1:
        first, second = node.args[1:] or (0, 1)
        order[first], order[second] = order[second], order[first]
    inverse = sorted(range(source.ndim), key=order.__getitem__)
    return View(aten.permute.default, order), View(aten.permute.default, inverse)


class Operand(NamedTuple):
    """A node's result, seen through views that are not yet in the graph."""

    node: Any
    views: tuple[View, ...] = ()

    def value(self) -> Any:
        """Raises `UnsupportedError` if the views would need a copy."""
        x = value_of(self.node)
        try:
            # A fake tensor logs each failure, so the views are first tried with these sizes.
            with _disable_current_modes():
                plain = torch.empty_strided(
                    [*map(hint, x.shape)], [*map(hint, x.stride())], device="meta"
                )
                for op, argument in self.views:
                    plain = op(plain, [*map(hint, argument)])
            for op, argument in self.views:
                x = op(x, argument)
        except (RuntimeError, ValueError):
            raise UnsupportedError from None
        return x


class Editor:
    """Inserts nodes where the graph's insertion point is."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self._tracer = torch.fx.proxy.GraphAppendingTracer(graph)
        #: For each symbol, the first node that gives it, and the axis if that is a tensor.
        self._symbols: dict[Any, tuple[Any, int | None]] = {}
        for node in graph.nodes:
            value = node.meta.get("val")
            sizes = enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]
            for axis, size in sizes:
                if isinstance(size, torch.SymInt):
                    self._symbols.setdefault(size.node.expr, (node, axis))

    def call(self, op: Any, *args: Any) -> Any:
        node = self.graph.call_function(op, args)
        node.meta["val"] = op(*value_of(args))
        return node

    def _launch_arguments(
        self, call: GraphCall, tensors: Sequence[Any], results: Sequence[Result]
    ) -> tuple[Any, ...]:
        sizes, *others = Result.pack(results)
        return call.text(), [*tensors], [*map(self.size, sizes)], *others

    def call_for(self, origin: Any, op: Any, *args: Any) -> Any:
        """Adds a node, which the report counts as part of the node `origin`."""
        node = self.call(op, *args)
        node.meta = origin.meta | {"val": value_of(node)}
        node.meta.pop("tensor_meta", None)
        return node

    def launch(
        self, origin: Any, call: GraphCall, tensors: Sequence[Any], *results: Result
    ) -> list[Any]:
        """Adds a launch in place of the node `origin`, and returns the nodes of its results."""
        node = self.call_for(origin, launch, *self._launch_arguments(call, tensors, results))
        return [self.call_for(origin, operator.getitem, node, n) for n in range(len(results))]

    def change_launch(
        self, node: Any, call: GraphCall, tensors: Sequence[Any], results: Sequence[Result]
    ) -> None:
        """Gives a launch other tensors, which must precede it, and its results other layouts."""
        before = node.all_input_nodes
        with self.graph.inserting_before(node):
            node.args = self._launch_arguments(call, tensors, results)
        for each in node, *node.users:
            each.meta["val"] = each.target(*value_of(each.args))
            each.meta.pop("tensor_meta", None)
            each.meta.pop("eager_input_vals", None)
        self._erase_unused(before)

    def can_compute(self, sizes: Sequence[Any]) -> bool:
        symbolic = [size.node.expr for size in sizes if isinstance(size, torch.SymInt)]
        return all(each.free_symbols <= self._symbols.keys() for each in symbolic)

    def size(self, size: Any) -> Any:
        """An integer as it is, and a symbolic one as a node."""
        if isinstance(size, torch.fx.Node):
            return size
        if not isinstance(size, torch.SymInt) or size.node.expr.is_number:
            return int(size)
        known = {}
        for symbol in size.node.expr.free_symbols:
            node, axis = self._symbols[symbol]
            node = node if axis is None else self.call(aten.sym_size.int, node, axis)
            known[symbol] = torch.fx.Proxy(node, self._tracer)
        node = sympy_interp(PythonReferenceAnalysis, known, size.node.expr).node
        node.meta["val"] = size
        return node

    def operand(self, operand: Operand) -> Any:
        node = operand.node
        for op, argument in operand.views:
            node = self.call(op, node, [*map(self.size, argument)])
        return node

    def replace(self, old: Any, new: Any) -> None:
        """Also erases the nodes that only `old` needed."""
        old.replace_all_uses_with(new)
        self._symbols |= {
            symbol: (new, axis) for symbol, (node, axis) in self._symbols.items() if node is old
        }
        inputs = old.all_input_nodes
        self.graph.erase_node(old)
        self._erase_unused(inputs)

    def _erase_unused(self, nodes: Sequence[Any]) -> None:
        kept, unused = {node for node, _ in self._symbols.values()}, [*nodes]
        while unused:
            node = unused.pop()
            is_pure = node.op in ("call_function", "get_attr") and not node.is_impure()
            if is_pure and not node.users and not node._erased and node not in kept:
                unused += node.all_input_nodes
                self.graph.erase_node(node)
