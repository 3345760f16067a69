"""Keeps attention and norms whole while AOTAutograd traces a graph.

PyTorch defines these operators in terms of others, chosen by device, type and shape, so a traced
graph would hold any of several kernels, or only their parts. While the back end traces, their
definitions are replaced with launches of CKC.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

from ckc._torch import limits, tuning
from ckc._torch.calls import GraphCall
from ckc._torch.launch import launch
from ckc._torch.nodes import hint, memory_order
from ckc._torch.report import Ledger

aten = torch.ops.aten
#: CKC's operator, its tensors by keyword, and its options; or the reason why there is none.
_Match = tuple[str, dict[str, Any], dict[str, Any]] | str


def _attention(
    q: Any,
    k: Any,
    v: Any,
    attn_mask: Any = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> _Match:
    if dropout_p != 0:
        return "it has dropout"
    if reason := limits.of_attention(q, k, v):
        return reason
    # PyTorch does not always note that two symbolic sizes must be equal.
    pairs = [(k.shape[-2], v.shape[-2])]
    for x in k, v:
        pairs += list(zip(x.shape[-4::-1], q.shape[-4::-1], strict=False))
    if attn_mask is not None:
        pairs += zip(attn_mask.shape[::-1], (k.shape[-2], *q.shape[-2::-1]), strict=False)
    for size, other in pairs:
        if hint(size) == hint(other):
            torch._check(size == other)
    # Like a filter's size, a head's is worth compiling for, so this lets Dynamo guard on it.
    head_size, _ = int(q.shape[-1]), int(v.shape[-1])
    scale = 1 / math.sqrt(head_size) if scale is None else float(scale)
    options = {"is_causal": bool(is_causal), "scale": scale, "enable_gqa": bool(enable_gqa)}
    return "attention", {"q": q, "k": k, "v": v, "attn_mask": attn_mask}, options


def _norm(operator: str, x: Any, weight: Any, bias: Any, eps: Any, **options: Any) -> _Match:
    given = [each for each in (x, weight, bias) if each is not None]
    options["eps"] = torch.finfo(torch.float32).eps if eps is None else float(eps)
    return limits.of_tensors(given) or (operator, {"x": x, "weight": weight, "bias": bias}, options)


def _layer_norm(
    x: Any, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> _Match:
    return _norm("layer_norm", x, weight, bias, eps, normalized_shape=[*map(int, shape)])


def _rms_norm(x: Any, shape: Any, weight: Any = None, eps: float | None = None) -> _Match:
    return _norm("rms_norm", x, weight, None, eps, normalized_shape=[*map(int, shape)])


def _group_norm(
    x: Any, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> _Match:
    # The channels are compiled in, so this lets Dynamo guard on their number.
    int(x.shape[1])
    return _norm("group_norm", x, weight, bias, eps, num_groups=int(groups))


_MATCHERS: dict[Any, Callable[..., _Match]] = {
    aten.scaled_dot_product_attention.default: _attention,
    aten.layer_norm.default: _layer_norm,
    aten.rms_norm.default: _rms_norm,
    aten.group_norm.default: _group_norm,
}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


def _like(x: Any) -> Any:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)


def _define(op: Any, ledger: Ledger, tunes: bool, /, *args: Any, **kwargs: Any) -> Any:
    def leave(reason: str) -> Any:
        ledger.reasons[ledger.origin(torch.fx.traceback.get_current_meta(), op)] = reason
        return op._op_dk(_COMPOSITE, *args, **kwargs)

    tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)]
    if not all(type(x) in (FakeTensor, FunctionalTensor) for x in tensors):
        return leave("a tensor is of a subclass, or in a transform of torch.func")
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        return leave("it needs a gradient")
    # PyTorch's own definition checks the arguments, and gives the strides that a `view` may need.
    # It gets stand-ins, since reading a view of a changed tensor runs ops that must be traced.
    with disable_proxy_modes_tracing():
        stand_ins, keywords = torch.utils._pytree.tree_map_only(torch.Tensor, _like, (args, kwargs))
        like = op._op_dk(_COMPOSITE, *stand_ins, **keywords)
    match = _MATCHERS[op](*args, **kwargs)
    if isinstance(match, str):
        return leave(match)
    operator, named, options = match
    named = {name: x for name, x in named.items() if x is not None}
    call: Any = GraphCall(operator, [*named], options)
    if reason := limits.of_call(call, [*named.values(), like]):
        return leave(reason)
    if tunes:
        pytorch = tuning.Rival(functools.partial(op, **kwargs), args)
        if (call := tuning.tune(call, [*named.values(), like], pytorch)) is None:
            return leave(tuning.IS_SLOWER)
    return launch(call.text(), [*named.values()], like.shape, memory_order(like), like.dtype)


@contextlib.contextmanager
def whole_operators(ledger: Ledger, tunes: bool) -> Iterator[None]:
    """Only PyTorch's Python dispatcher sees the new definitions, and only tracing enables that."""
    saved = {op: dict(op.py_kernels) for op in _MATCHERS}
    try:
        for op in _MATCHERS:
            op.py_kernels[_COMPOSITE] = functools.partial(_define, op, ledger, tunes)
            op._dispatch_cache.clear()
        yield
    finally:
        for op, kernels in saved.items():
            op.py_kernels.clear()
            op.py_kernels.update(kernels)
            op._dispatch_cache.clear()
