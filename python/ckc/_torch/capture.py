"""Keeps attention and norms whole while AOTAutograd traces a graph.

PyTorch defines these operators in terms of others, chosen by device, type and shape, so a traced
graph would hold any of several kernels, or only their parts. While the back end traces, their
definitions are replaced with launches of CKC. Autograd records those with launches for gradients.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

from ckc._torch import attention, limits, norms, rows, tuning
from ckc._torch.launch import Launch, Result
from ckc._torch.matches import Match, run_and_record
from ckc._torch.nodes import memory_order
from ckc._torch.report import Ledger

aten = torch.ops.aten


#: Each takes whether a gradient is needed, and then its operator's arguments. In place of a match
#: it may give the reason why there is none, which is empty if the report is not to mention it.
_MATCHERS: dict[Any, Callable[..., Match | str]] = {
    aten.scaled_dot_product_attention.default: attention.scaled_dot_product_attention,
    aten.layer_norm.default: norms.layer_norm,
    aten.rms_norm.default: norms.rms_norm,
    aten.group_norm.default: norms.group_norm,
    aten.batch_norm.default: norms.batch_norm,
}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


def _like(x: Any) -> Any:
    # PyTorch's choice of a kernel, and so of strides, depends on whether a mask needs a gradient.
    like = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)
    return like.requires_grad_(x.requires_grad)


def _pytorchs_result(op: Any, args: Any, kwargs: Any) -> Any:
    """PyTorch's own definition checks the arguments, and gives the strides that a `view` may need.

    It gets stand-ins, since reading a view of a changed tensor runs ops that must be traced.
    """
    with disable_proxy_modes_tracing(), torch.no_grad():
        stand_ins, keywords = torch.utils._pytree.tree_map_only(torch.Tensor, _like, (args, kwargs))
        return op._op_dk(_COMPOSITE, *stand_ins, **keywords)


def _refusal(match: Match, forward: Launch) -> str:
    if (reason := limits.of_launch(forward)) or not match.gradient:
        return reason
    read = match.gradient.select(forward.given | dict(forward.results))
    read[f"d{match.result}"] = forward.results[match.result]
    return limits.of_launch(match.gradient.launch(forward, read))


def _define(op: Any, ledger: Ledger, tunes: bool, /, *args: Any, **kwargs: Any) -> Any:
    def leave(reason: str) -> Any:
        if reason:
            ledger.reasons[ledger.origin(torch.fx.traceback.get_current_meta(), op)] = reason
        return op._op_dk(_COMPOSITE, *args, **kwargs)

    tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)]
    if not all(type(x) in (FakeTensor, FunctionalTensor) for x in tensors):
        return leave("a tensor is of a subclass, or in a transform of torch.func")
    needs_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
    match = _MATCHERS[op](needs_gradient, *args, **kwargs)
    if isinstance(match, str):
        return leave(match)
    like = _pytorchs_result(op, args, kwargs)
    results = {match.result: Result(like.shape, match.order or memory_order(like), like.dtype)}
    forward = Launch(
        match.operator, match.options, match.tensors, results | {**match.other_results}
    )
    if reason := _refusal(match, forward):
        return leave(reason)
    if tunes and not match.other_results:
        pytorch = tuning.Rival(functools.partial(op, **kwargs), args)
        if (call := tuning.tune(forward.call(), [*forward.given.values(), like], pytorch)) is None:
            return leave(tuning.IS_SLOWER)
        forward = forward._replace(options=call.options)
    found = run_and_record(forward, match.gradient)
    for result, name in rows.UPDATES.items():
        if result in found:
            # Autograd does not see PyTorch's own batch norm change its statistics either.
            x = match.tensors[name]
            with torch.no_grad(), torch.autograd._unsafe_preserve_version_counter(x):
                x.copy_(found[result])
    return found[match.result]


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
