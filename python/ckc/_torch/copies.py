"""Removes the copies that models make for PyTorch's attention. CKC's takes any strides.

This changes one ATen graph. `recorded_copies` removes those that a backward graph would share.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from ckc._torch.calls import GraphCall
from ckc._torch.graphs import Editor, Operand, as_view, can_group_heads, same_shape
from ckc._torch.launch import Result, result_node
from ckc._torch.nodes import memory_order, name_of, value_of


def _before_repeating(node: Any) -> Any:
    """The `x` of `x[:, :, None].expand(b, h, n, s, d).reshape(b, h * n, s, d)`, or None."""
    x = node
    for names in ("view", "_unsafe_view"), ("clone",), ("expand",):
        if name_of(x) not in names:
            return None
        x = x.args[0]
    expanded = value_of(node.args[0])
    while name_of(x) in ("slice", "alias") and same_shape(value_of(x), value_of(x.args[0])):
        x = x.args[0]
    if (
        name_of(x) != "unsqueeze"
        or x.args[1] != 2
        or (expanded.ndim, value_of(node).ndim) != (5, 4)
    ):
        return None
    source = value_of(x.args[0])
    keeps_others = same_shape(source[:, 0], value_of(node)[:, 0])
    return x.args[0] if keeps_others and same_shape(source, expanded[:, :, 0]) else None


def _before_copying(node: Any) -> Any:
    is_copy = (
        name_of(node) == "clone"
        and memory_order(value_of(node.args[0]))[-1] == value_of(node).ndim - 1
    )
    return node.args[0] if is_copy and len(node.users) == 1 else node


def _only_user(node: Any) -> Any:
    return next(iter(node.users)) if node and len(node.users) == 1 else None


def bypass(editor: Editor, node: Any) -> None:
    """`node` is a launch of attention."""
    text, (q, k, v, *others), *packed = node.args
    call, sources = GraphCall.parse(text), [*map(_before_repeating, (k, v))]
    if "schedule" in call.options:
        # It was tuned for the tensors as they are.
        return
    if all(sources) and can_group_heads(*value_of([q, *sources])):
        k, v = sources
        call = dataclasses.replace(call, options=call.options | {"enable_gqa": True})

    # If the result is only permuted and copied, it is written in the copy's layout.
    results, first = Result.unpack(*packed), result_node(node)
    user = _only_user(first)
    copy = _only_user(user) if user and name_of(user) in ("permute", "transpose") else None
    if copy and name_of(copy) == "clone" and (pair := as_view(user)):
        wanted = memory_order(Operand(copy, pair[1:]).value())
        if wanted[-1] == len(wanted) - 1:
            results[0] = results[0]._replace(order=wanted)
            editor.change_launch(node, call, node.args[1], results)
            with editor.graph.inserting_before(copy):
                editor.replace(copy, editor.operand(Operand(first, pair[:1])))
    editor.change_launch(node, call, [*map(_before_copying, (q, k, v)), *others], results)
