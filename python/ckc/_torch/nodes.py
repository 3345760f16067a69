"""Reads the nodes of a graph of ATen ops, and the fake tensors that stand for their results."""

from __future__ import annotations

from typing import Any

import torch

from ckc._arrays import Layout
from ckc._types import resolve


def name_of(node: Any) -> str:
    """An ATen or primitive op's name, without its overload. Empty for any other node."""
    is_op = getattr(node.target, "namespace", "") in ("aten", "prims")
    return str(node.target.overloadpacket.__name__) if is_op else ""


def value_of(x: Any) -> Any:
    """The fake tensor or the symbolic number that stands for a node's result."""
    return torch.fx.node.map_arg(x, lambda node: node.meta.get("val"))


def hint(size: Any) -> int:
    """The value that a size has in the call being compiled, or a guess. Adds no guard."""
    value = size if isinstance(size, int) else size.node.hint
    return 1024 if value is None else int(value)


def memory_order(tensor: Any) -> list[int]:
    return sorted(range(tensor.ndim), key=lambda axis: -hint(tensor.stride(axis)))


def hinted_layout(tensor: Any) -> Layout:
    shape, strides = (tuple(map(hint, each)) for each in (tensor.shape, tensor.stride()))
    return Layout(resolve(tensor.dtype), shape, strides)
