"""Fuses the elementwise ops around a launch of a norm, or of its gradient, into that launch.

A norm's kernel takes no steps. It can convert its operands and its result, add one tensor to the
result, and, except in a gradient, then apply an activation that it knows by name.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import torch

from ckc._torch import limits
from ckc._torch.calls import TYPES, GraphCall
from ckc._torch.epilogue import Epilogue, EpilogueFinder
from ckc._torch.graphs import Editor, Operand, same_shape
from ckc._torch.launch import Result, result_node
from ckc._torch.nodes import name_of, value_of
from ckc._types import resolve

_ADDITIONS = ["add", "acc", "x0"], ["add", "x0", "acc"]


def _activations(x: str, first: int) -> list[tuple[str | None, list[Any]]]:
    """Each name, with steps that a graph may have for it. They read `x`, and start at `first`."""
    a, b, c = (f"s{first + n}" for n in range(3))
    return [
        (None, []),
        *((name, [[name, x]]) for name in ("relu", "silu", "tanh")),
        ("silu", [["sigmoid", x], ["mul", x, a]]),
        ("silu", [["neg", x], ["exp", a], ["add", b, 1], ["div", x, c]]),
    ]


def _before_widening(node: Any) -> Any:
    """Autocast widens a norm's input, which the kernel would do as it reads."""
    if name_of(node) not in ("convert_element_type", "_to_copy"):
        return node
    source, result = value_of((node.args[0], node))
    is_exact = source.dtype in TYPES and result.dtype == torch.float32
    return node.args[0] if is_exact and source.device == result.device else node


def _can_add(node: Any, operand: Operand) -> bool:
    """The launch stays in its place, since its other results may be needed right after it."""
    x = value_of(operand.node)
    is_whole = all(view.op is torch.ops.aten.expand.default for view in operand.views)
    return is_whole and operand.node < node and x.dtype in TYPES and same_shape(x, operand.value())


def _with_epilogue(node: Any, call: GraphCall, epilogue: Epilogue) -> GraphCall | None:
    """The call that also does the epilogue, if there is one."""
    steps, is_gradient = epilogue.steps, "dy" in call.names
    last = f"s{len(steps) - 2}" if len(steps) > 1 else "acc"
    if steps[-1:] == [["astype", last, resolve(epilogue.result.dtype)]]:
        steps = steps[:-1]
    adds = int(bool(steps) and steps[0] in _ADDITIONS)
    if len(epilogue.inputs) != adds or not all(_can_add(node, x) for x in epilogue.inputs):
        return None
    names = [*call.names, *["dsum" if is_gradient else "residual"] * adds]
    for name, known in _activations("s0" if adds else "acc", adds):
        if known == steps[adds:] and not (name and is_gradient):
            return dataclasses.replace(call, names=names, options=call.options | {"epilogue": name})
    return None


def fuse(editor: Editor, node: Any) -> None:
    text, tensors, *packed = node.args
    call, (own, *others), first = GraphCall.parse(text), Result.unpack(*packed), result_node(node)
    tensors = [*map(_before_widening, tensors)]
    if first is None:
        return
    for epilogue in reversed([*EpilogueFinder(first).endings()]):
        fused = _with_epilogue(node, call, epilogue)
        if fused is None or not editor.can_compute(epilogue.sizes()):
            continue
        operands = [*tensors, *(each.node for each in epilogue.inputs)]
        result = Result.like(epilogue.result)
        if not limits.of_call(fused, [*value_of(operands), result, *value_of(node)[1:]]):
            editor.change_launch(node, fused, operands, [result._replace(shape=own.shape), *others])
            if epilogue.last is not first:
                with editor.graph.inserting_before(epilogue.last):
                    editor.replace(epilogue.last, editor.operand(Operand(first, epilogue.views)))
            return
