"""`torch.ops.ckc.launch`, which stands for any call of CKC in a graph or in a backward pass."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ckc._arrays import Layout
from ckc._torch.calls import GraphCall
from ckc._torch.nodes import hint, memory_order
from ckc._types import resolve

# `call` is the text of a `GraphCall`. The arguments after `tensors` are those of `Result.pack`.
torch.library.define(
    "ckc::launch",
    "(str call, Tensor[] tensors, SymInt[] sizes, int[] orders, int[] ranks, str dtypes)"
    " -> Tensor[]",
)
launch = torch.ops.ckc.launch.default


class Result(NamedTuple):
    """A dense tensor that a launch makes."""

    shape: Sequence[Any]
    #: Its axes in memory, slowest first.
    order: Sequence[int]
    dtype: Any

    @staticmethod
    def packed(shape: Sequence[Any], dtype: Any) -> Result:
        return Result(shape, range(len(shape)), dtype)

    @staticmethod
    def like(x: Any, dtype: Any = None) -> Result:
        """`x` is a tensor or a `Result`. The strides of a broadcast tensor suggest no order."""
        if isinstance(x, Result):
            return x._replace(dtype=dtype or x.dtype)
        order = memory_order(x) if all(map(hint, x.stride())) else range(x.ndim)
        return Result(x.shape, order, dtype or x.dtype)

    def hinted_layout(self) -> Layout:
        return Layout.packed(resolve(self.dtype), tuple(map(hint, self.shape)), self.order)

    @staticmethod
    def pack(results: Sequence[Result]) -> tuple[list[Any], list[int], list[int], str]:
        """An operator's schema has no lists of lists, so the sizes and the orders are joined."""
        return (
            [size for each in results for size in each.shape],
            [axis for each in results for axis in each.order],
            [len(each.shape) for each in results],
            " ".join(str(each.dtype).removeprefix("torch.") for each in results),
        )

    @staticmethod
    def unpack(sizes: Any, orders: Any, ranks: Sequence[int], dtypes: str) -> list[Result]:
        bounds = itertools.pairwise([0, *itertools.accumulate(ranks)])
        return [
            Result(sizes[start:end], orders[start:end], getattr(torch, dtype))
            for (start, end), dtype in zip(bounds, dtypes.split(), strict=True)
        ]


class Launch(NamedTuple):
    """A call of one of `calls.OPERATORS`, with its tensors and its results under their keywords."""

    operator: str
    options: Mapping[str, Any]
    #: Those that are None are left out.
    tensors: Mapping[str, Any]
    results: Mapping[str, Result]
    #: As in `GraphCall`.
    steps: Sequence[list[Any]] = ()
    tables: Sequence[str] = ()

    @property
    def given(self) -> dict[str, Any]:
        return {name: x for name, x in self.tensors.items() if x is not None}

    def call(self) -> GraphCall:
        fusion = [*self.steps], [*self.tables]
        return GraphCall(self.operator, [*self.given], {**self.options}, *fusion, [*self.results])

    def run(self) -> dict[str, Any]:
        packed = Result.pack([*self.results.values()])
        results = launch(self.call().text(), [*self.given.values()], *packed)
        return dict(zip(self.results, results, strict=True))


class DirectLaunch(Launch):
    """A launch that bypasses PyTorch's dispatcher, so that its options may be functions."""

    def run(self) -> dict[str, Any]:
        packed = Result.pack([*self.results.values()])
        results = _run_call(self.call(), [*self.given.values()], *packed)
        return dict(zip(self.results, results, strict=True))


def _allocate(call: object, tensors: Any, *results: Any) -> list[Any]:
    return [
        torch.empty_permuted(shape, order, dtype=dtype, device=tensors[0].device)
        for shape, order, dtype in Result.unpack(*results)
    ]


def _run_call(call: GraphCall, tensors: Any, *packed: Any) -> list[Any]:
    results = _allocate(call, tensors, *packed)
    call.warn_of_denormals(tensors)
    call.run(*tensors, *results)
    return results


def _run(call: str, tensors: Any, *packed: Any) -> list[Any]:
    return _run_call(GraphCall.parse(call), tensors, *packed)


torch.library.register_fake("ckc::launch", _allocate)
torch.library.impl("ckc::launch", ("cpu", "cuda"), _run)


def result_node(node: Any, index: int = 0) -> Any:
    """The node for one of the results of a launch's node, or None if nothing needs that result."""
    return next((user for user in node.users if user.args[1:] == (index,)), None)


def has_many_convolutions(graph: Any) -> bool:
    """Whether a graph gains more from channels-last images than its transposes would cost.

    The two gradients of a convolution count as one, so that both passes come to the same answer.
    """
    aten, counts = torch.ops.aten, Counter[str]()
    for node in graph.nodes:
        call = GraphCall.parse(node.args[0]) if node.target is launch else None
        if call and call.operator == "conv_gradient":
            counts["dx" if "w" in call.names else "dw"] += 1
        elif node.target is aten.convolution_backward.default:
            counts.update(name for name, n in zip(("dx", "dw"), node.args[-1], strict=False) if n)
        elif node.target is aten.convolution.default or (call and call.is_convolution):
            counts["y"] += 1
    return max(counts.values(), default=0) >= 3
