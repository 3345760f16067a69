"""Finds, in Dynamo's graph, the copies around attention that needs a gradient.

Models repeat KV heads, and make operands and the result contiguous. Once autograd has recorded
those copies, they are in both graphs and among the saved tensors, so they must go before that.
The graph keeps its meaning: its call only tells `capture` what the copies were made from. If CKC
takes the call, nothing needs them any more.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch._subclasses import FakeTensor
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from ckc._torch.graphs import can_group_heads, same_shape
from ckc._torch.nodes import hint


class Bypass(NamedTuple):
    #: The tensors to read in place of q, k and v. The last two may have fewer heads.
    sources: Sequence[Any]
    #: The result's axes in memory, if it is only to be copied into that order.
    order: Sequence[int] | None


#: The bypass of the attention call that AOTAutograd is tracing, if it has one.
current: ContextVar[Bypass | None] = ContextVar("ckc.bypass", default=None)


def _attention(sources: Sequence[Any], order: Any, /, *args: Any, **kwargs: Any) -> Any:
    token = current.set(Bypass(sources, order))
    try:
        return functional.scaled_dot_product_attention(*args, **kwargs)
    finally:
        current.reset(token)


def _value(node: Any) -> Any:
    return node.meta.get("example_value")


def _is(node: Any, *names: str) -> bool:
    """Whether a node is one of these methods or functions of PyTorch's, of a tensor."""
    if node is None or not node.args or not isinstance(node.args[0], torch.fx.Node):
        return False
    name = node.target if node.op == "call_method" else getattr(node.target, "__name__", "")
    is_pytorchs = node.op == "call_method" or node.target is getattr(torch, name, None)
    return name in names and is_pytorchs and _can_skip(node)


def _can_skip(node: Any) -> bool:
    """Whether a copy or a view has its source's values throughout, and passes gradients to it."""
    if not _is_unchanged(node) or not _is_unchanged(node.args[0]):
        return False
    x, source = _value(node), _value(node.args[0])
    return x is source or (x.grad_fn is not None) == source.requires_grad


def _is_unchanged(node: Any) -> bool:
    """Whether the graph never changes a tensor in place. If it does, a copy of that matters."""
    x = _value(node)
    return _is_plain(x) and not x.is_inference() and x._version == 0


def _is_plain(x: Any) -> bool:
    """Whether a value is a dense tensor of no subclass, outside the transforms of `torch.func`."""
    return type(x) is FakeTensor and x.layout == torch.strided and not x.is_nested


def _before_copying(node: Any) -> Any:
    is_copy = _is(node, "contiguous") and hint(_value(node.args[0]).stride(-1)) == 1
    return node.args[0] if is_copy else node


def _before_repeating(node: Any) -> Any:
    """The `x` whose heads `node` repeats, by `repeat_interleave` or as transformers does."""
    if _is(node, "repeat_interleave") and _value(node).ndim == 4:
        given = dict(zip(("repeats", "dim"), node.args[1:], strict=False)) | node.kwargs
        count = given.get("repeats")
        is_number = isinstance(
            _value(count) if hasattr(count, "meta") else count, int | torch.SymInt
        )
        return node.args[0] if is_number and given.get("dim") in (1, -3) else node
    if not _is(node, "reshape", "flatten") or not _is(expanded := node.args[0], "expand"):
        return node
    widened, whole = expanded.args[0], slice(None)
    indices = [(whole, whole, None, *rest) for rest in ((), (whole, whole), (...,))]
    is_indexed = widened.target is operator.getitem and widened.args[1] in indices
    is_indexed = is_indexed and _can_skip(widened)
    if not is_indexed and not (_is(widened, "unsqueeze") and widened.args[1:] == (2,)):
        return node
    source, middle, result = map(_value, (widened.args[0], expanded, node))
    if (source.ndim, middle.ndim, result.ndim) != (4, 5, 4):
        return node
    keeps_others = same_shape(source[:, 0], result[:, 0]) and same_shape(source, middle[:, :, 0])
    return widened.args[0] if keeps_others else node


def _only_user(node: Any) -> Any:
    """Reading a tensor's sizes is no use of its memory."""
    users = [x for x in node.users if x.target != "size"]
    return users[0] if len(users) == 1 and users[0].args[:1] == (node,) else None


def _is_returned(node: Any) -> bool:
    """Whether the graph returns a tensor, or a view of it."""

    def is_view(user: Any) -> bool:
        tensors = [x for x in tree_leaves(_value(user)) if _is_plain(x)]
        memory = [x.untyped_storage() for x in tree_leaves(_value(node)) if _is_plain(x)]
        return any(x.untyped_storage() is each for x in tensors for each in memory)

    return any(x.op == "output" or (is_view(x) and _is_returned(x)) for x in node.users)


def _wanted_order(node: Any) -> list[int] | None:
    """The order of a result whose heads and rows are transposed, and which is then copied."""
    user = _only_user(node)
    if _is(user, "reshape") and same_shape(_value(user), _value(node)):
        user = _only_user(user)
    axes = user.args[1:] if _is(user, "transpose", "permute") else ()
    is_transposed = axes in ((1, 2), (2, 1), (0, 2, 1, 3), ((0, 2, 1, 3),))
    if not is_transposed or not _is(copy := _only_user(user), "contiguous", "reshape", "flatten"):
        return None
    # The caller may change a copy in place, but not the result, which is saved for the gradient.
    return [0, 2, 1, 3] if _value(node).ndim == 4 and not _is_returned(copy) else None


def _mark(node: Any) -> None:
    operands = [*node.args[:3]]
    q, k, v = map(_before_copying, operands)
    keys, values = (_before_copying(_before_repeating(x)) for x in (k, v))
    if can_group_heads(*map(_value, (q, keys, values))):
        k, v = keys, values
    order = _wanted_order(node)
    if order or [q, k, v] != operands:
        node.target, node.args = _attention, ([q, k, v], order, *node.args)


def mark_bypasses(module: Any) -> None:
    """Changes a graph of Dynamo's, and those of its checkpoints and other regions."""
    for each in module.modules():
        if isinstance(each, torch.fx.GraphModule):
            for node in each.graph.nodes:
                if node.target is not functional.scaled_dot_product_attention or len(node.args) < 3:
                    continue
                values = [_value(x) for x in (node, *node.args[:3])]
                if all(map(_is_plain, values)) and values[0].requires_grad:
                    _mark(node)
            each.recompile()
