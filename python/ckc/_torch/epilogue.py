"""Finds the elementwise ops after a product that its epilogue can do.

The ops are taken in the graph's order, for as long as each can be. The epilogue is the longest
run of them whose last result is the only one that the rest of the graph needs.

An epilogue works on the product's shape. Where the graph reshapes or permutes the product on the
way, the other operands get the inverse views, and the result gets the graph's own.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from ckc._torch.calls import TYPES
from ckc._torch.graphs import Operand, View, as_view, same_shape
from ckc._torch.nodes import hint, name_of, value_of
from ckc._torch.steps import READABLE, StepList, UnsupportedError, constant_of, is_elementwise

aten = torch.ops.aten
_MAX_STEPS, _MAX_INPUTS = 48, 10


@dataclass(frozen=True)
class Epilogue:
    steps: list[list[Any]]
    #: The tensors that the steps read, as `x0`, `x1`, ...
    inputs: list[Operand]
    #: The last node that is fused.
    last: Any
    #: A fake tensor for its result in the product's shape, and the views that turn that into it.
    result: Any
    views: tuple[View, ...]

    def sizes(self) -> list[Any]:
        """Those that the graph must be able to compute."""
        views = [*self.views, *(view for each in self.inputs for view in each.views)]
        return [*self.result.shape, *(size for view in views for size in view.argument)]


def _has_one_source(node: Any) -> bool:
    """Whether a few elementwise ops and views make a node's result of one of the graph's inputs."""
    sources, pending = set[Any](), [node]
    for _ in range(2 * _MAX_STEPS):
        if not pending:
            return len(sources) == 1
        each = pending.pop()
        if each.op == "placeholder":
            sources.add(each)
        elif is_elementwise(each) or as_view(each):
            pending += [x for x in each.all_input_nodes if isinstance(value_of(x), torch.Tensor)]
        elif constant_of(each) is None:
            break
    return False


class EpilogueFinder:
    def __init__(self, product: Any) -> None:
        self._product = value_of(product)
        self.steps = StepList(self._product.dtype)
        self._inputs: list[Operand] = []
        #: The step for each node that derives from the product.
        self._names = {product: "acc"}
        #: The views from the product's shape to that of the latest node, and back.
        self._views: tuple[View, ...] = ()
        self._inverse: tuple[View, ...] = ()
        #: The nodes that have been seen through all of `_views`.
        self._current = {product}
        self._start = product

    def input(self, operand: Operand) -> str:
        x = operand.value()
        is_readable = x.dtype in READABLE and x.layout is torch.strided
        if not is_readable or x.device != self._product.device:
            raise UnsupportedError
        for number, known in enumerate(self._inputs):
            if known.node is operand.node and str(known.views) == str(operand.views):
                return f"x{number}"
        self._inputs.append(operand)
        return f"x{len(self._inputs) - 1}"

    def find(self, first: str = "acc") -> Epilogue:
        """The longest epilogue. `first` is the step that the product's own node stands for."""
        return [*self.endings(first)][-1]

    def endings(self, first: str = "acc") -> Iterator[Epilogue]:
        """Every epilogue, from the empty one to the longest."""
        self._names[self._start] = first
        yield self._ending_at(self._start)
        while users := {user for node in self._names for user in node.users} - self._names.keys():
            node = min(users)
            try:
                is_view = self._absorb(node)
                if len(self.steps.steps) > _MAX_STEPS or len(self._inputs) > _MAX_INPUTS:
                    break
                if not is_view and self._can_end_at(node):
                    yield self._ending_at(node)
            except UnsupportedError:
                break

    def _ending_at(self, node: Any) -> Epilogue:
        steps, result = (
            self.steps.ending_in(self._names[node]),
            Operand(node, self._inverse).value(),
        )
        return Epilogue(steps, list(self._inputs), node, result, self._views)

    def _can_end_at(self, last: Any) -> bool:
        others = (node for node in self._names if node is not last)
        if not all(user in self._names for node in others for user in node.users):
            return False
        # Storing a wider type costs more than Inductor's widening it in the kernel that reads it.
        dtype = value_of(last).dtype
        is_result = all(user.op == "output" for user in last.users)
        return dtype in TYPES and (dtype.itemsize <= self._product.dtype.itemsize or is_result)

    def _absorb(self, node: Any) -> bool:
        """Returns whether the node is a view."""
        ours = [each for each in node.all_input_nodes if each in self._names]
        if not self._current.issuperset(ours):
            raise UnsupportedError
        if pair := as_view(node):
            self._views, self._inverse = (*self._views, pair[0]), (pair[1], *self._inverse)
            self._names[node], self._current = self._names[ours[0]], {node}
            return True
        result, source = value_of(node), value_of(ours[0])
        if not isinstance(result, torch.Tensor) or not same_shape(result, source):
            raise UnsupportedError
        if result.dtype not in (*TYPES, torch.bool):
            raise UnsupportedError
        # A copy into another layout would scatter the product's stores.
        if name_of(node) == "clone" and str(result.stride()) != str(source.stride()):
            raise UnsupportedError
        views = View(aten.expand.default, result.shape), *self._inverse
        self._names[node] = self.steps.translate(node, lambda x: self._operand(x, views))
        self._current.add(node)
        return False

    def _operand(self, node: Any, views: tuple[View, ...]) -> Any:
        """Also computes what is repeated across the product, such as a batch norm's factor.

        So it does what follows from one input of the graph, such as an activation's slope.
        """
        if node in self._names:
            return self._names[node]
        if (number := constant_of(node)) is not None:
            return number
        x = value_of(node)
        is_repeated = hint(x.numel()) < hint(self._product.numel())
        if name_of(node) and (len(node.users) == 1 if is_repeated else _has_one_source(node)):
            saved = list(self.steps.steps), list(self._inputs)
            try:
                if pair := as_view(node):
                    return self._operand(node.args[0], (pair[0], *views))
                inner = View(aten.expand.default, x.shape), *views
                if x.dtype in TYPES or (x.dtype == torch.bool and not is_repeated):
                    return self.steps.translate(node, lambda each: self._operand(each, inner))
            except UnsupportedError:
                self.steps.steps, self._inputs = saved
        return self.input(Operand(node, views))
