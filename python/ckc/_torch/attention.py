"""Attention as a launch that autograd records. The tensors may be fake, with symbolic sizes.

Tensors and options have the keywords of `ckc._attention.forward_by_name`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ckc._attention import EXTRAS, draw_rng_state
from ckc._torch import limits, recorded_copies
from ckc._torch.launch import Launch, Result
from ckc._torch.matches import Gradient, Match, run_and_record
from ckc._torch.nodes import hint


def _broadcast(*shapes: Sequence[Any]) -> tuple[Any, ...]:
    """Far quicker than `torch.broadcast_shapes`, as it leaves the checks to the operator."""
    axes = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(next((n for n in sizes if hint(n) != 1), sizes[0]) for sizes in axes)[::-1]


def _operand_shapes(q: Any, k: Any, v: Any) -> list[tuple[Any, ...]]:
    """The shapes that q, k and v are broadcast to. Heads that are grouped are not repeated."""
    batch = _broadcast(*(x.shape[:-3] for x in (q, k, v)))
    ones = (1,) * (max(x.ndim for x in (q, k, v)) > 2)
    key_heads = _broadcast(ones, k.shape[-3:-2], v.shape[-3:-2])
    heads = key_heads if math.prod(q.shape[-3:-2]) == 1 else q.shape[-3:-2]
    pairs = (q, heads), (k, key_heads), (v, key_heads)
    return [(*batch, *each, *x.shape[-2:]) for x, each in pairs]


def result_shape(q: Any, k: Any, v: Any) -> tuple[Any, ...]:
    return *_operand_shapes(q, k, v)[0][:-1], v.shape[-1]


def guard_sizes(tensors: Mapping[str, Any]) -> None:
    """Tells PyTorch what a kernel with open sizes must know of symbolic ones. Dynamo guards it."""
    q, k, v = (tensors[name] for name in "qkv")
    # Like a filter's size, a head's is worth compiling for. So is the size of a group of heads.
    heads = [x.shape[-3] for x in (q, k, v) if x.ndim > 2]
    is_grouped = len({*map(hint, heads)} - {1}) > 1
    for size in q.shape[-1], k.shape[-1], v.shape[-1], *(heads if is_grouped else ()):
        int(size)
    # PyTorch does not always note that two sizes must be equal.
    starts = tensors.get("q_starts")
    rows = q.shape[:-1] if starts is None else (starts.shape[0] - 1, *q.shape[-3:-1])
    wanted = {"k": (*q.shape[:-2], *k.shape[-2:]), "v": (*q.shape[:-2], k.shape[-2], v.shape[-1])}
    wanted |= {"sinks": q.shape[-3:-2], "kv_starts": getattr(starts, "shape", ())}
    for name, x in tensors.items():
        if x is not None and (name in wanted or name not in ("q", *EXTRAS)):
            shape = wanted.get(name, (*rows, k.shape[-2]))
            for size, other in zip(x.shape[::-1], shape[::-1], strict=False):
                if hint(size) == hint(other):
                    torch._check(size == other)


def _expanded(x: Any, shape: Sequence[Any]) -> Any:
    shape = _broadcast(x.shape, shape)
    return x if tuple(x.shape) == shape else x.expand(shape)


def _match(
    tensors: Mapping[str, Any], options: Mapping[str, Any], needs_gradient: bool, needs_lse: bool
) -> Match:
    given = {name: x for name, x in tensors.items() if x is not None}
    if options.get("dropout_p") and "rng_state" not in given:
        given["rng_state"] = draw_rng_state(given["q"])
    if not (needs_gradient or needs_lse):
        return Match("attention", options, given, "out")
    shapes = _operand_shapes(given["q"], given["k"], given["v"])
    lse = {"lse": Result.packed(shapes[0][:-1], torch.float32)}
    if not needs_gradient:
        return Match("attention", options, given, "out", lse)

    # The kernel sums over grouped heads, and a fused tensor's gradient over whole axes of the
    # scores. For any other broadcast, autograd sums the gradient of an expanded tensor.
    written = {n: _expanded(given[n], shape) for n, shape in zip("qkv", shapes, strict=True)}
    batch = shapes[0][:-3]
    for name, x in given.items():
        if name == "sinks":
            written[name] = x
        elif name not in (*"qkv", *EXTRAS) and x.requires_grad:
            is_whole = len(batch) < 2 or "q_starts" in given or math.prod(x.shape[:-3]) == 1
            written[name] = x if is_whole else _expanded(x, (*batch, *x.shape[-3:]))
    # Fused tensors that get a gradient come first, in the forward launch as in the backward one.
    given = written | {name: x for name, x in given.items() if name not in written}
    gradient = Gradient("attention_backward", options, [*given, "out", "lse"], [*written])
    return Match("attention", options, given, "out", lse, gradient)


def run(
    tensors: Mapping[str, Any],
    options: Mapping[str, Any],
    *,
    steps: Sequence[list[Any]] = (),
    tables: Sequence[str] = (),
    order: Sequence[int] | None = None,
    dtype: Any = None,
    needs_lse: bool = False,
    schedule: str = "",
    kind: type[Launch] = Launch,
) -> dict[str, Any]:
    """Returns `out`, whose axes lie in `order`, and `lse` if that or a gradient is needed."""
    is_wanted = any(x is not None and x.requires_grad for x in tensors.values())
    match = _match(tensors, options, is_wanted and torch.is_grad_enabled(), needs_lse)
    q, k, v = (match.tensors[name] for name in "qkv")
    shape = result_shape(q, k, v)
    results = {"out": Result(shape, order or range(len(shape)), dtype or q.dtype)}
    options = {**options, "schedule": schedule} if schedule else options
    forward = kind(
        "attention", options, match.tensors, results | {**match.other_results}, steps, tables
    )
    return run_and_record(forward, match.gradient)


def scaled_dot_product_attention(
    needs_gradient: bool,
    q: Any,
    k: Any,
    v: Any,
    attn_mask: Any = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Match | str:
    """Matches PyTorch's operator for `capture`."""
    if reason := limits.of_attention(q, k, v):
        return reason
    order = None
    if bypass := recorded_copies.current.get():
        # Autocast has cast the copies, and not their sources.
        q, k, v = (x.to(q.dtype) for x in bypass.sources)
        enable_gqa, order = True, bypass.order
    tensors = {"q": q, "k": k, "v": v, "attn_mask": attn_mask}
    guard_sizes(tensors)
    scale = 1 / math.sqrt(int(q.shape[-1])) if scale is None else float(scale)
    options = {"is_causal": bool(is_causal), "scale": scale, "enable_gqa": bool(enable_gqa)}
    if dropout_p:
        options["dropout_p"] = float(dropout_p)
    return _match(tensors, options, needs_gradient, needs_lse=False)._replace(order=order)
