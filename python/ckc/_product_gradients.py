"""PyTorch's autograd for GEMM and the convolutions.

A product has three tensors: its input `x`, its weight `w`, and its result, whose place a gradient
`dy` takes. We call these names roles. Each role can be computed from the other two, and the
gradients of that are the other two such computations. So one `Function` gives every derivative.

The backward pass calls CKC only through `torch.ops.ckc.launch`, so that PyTorch can trace it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ckc import _autograd, _devices, _torch_epilogues
from ckc._errors import InputError
from ckc._torch.calls import tf32_switch
from ckc._torch.launch import Launch, Result
from ckc._torch_epilogues import TorchEpilogue

aten = torch.ops.aten

#: The activations whose gradient follows from their result. Any other needs the accumulators.
_FROM_RESULT = {
    "relu": lambda dy, y: aten.threshold_backward(dy, y, 0),
    "sigmoid": aten.sigmoid_backward,
    "tanh": aten.tanh_backward,
}


class _Problem(NamedTuple):
    """What a call shares with all its derivatives."""

    #: `gemm`, `conv` or `conv_transpose`.
    operator: str
    #: A convolution's stride, padding and so on, as the operator's keywords.
    geometry: Mapping[str, Any]
    precision: str | None

    def solve(self, role: str, like: Result, known: Mapping[str, Any]) -> Any:
        """Computes one role from the other two, as a tensor that is differentiable in turn."""
        # After an `out_dtype`, the gradient may not fit the other operand's type.
        if len({x.dtype for x in known.values()}) > 1:
            known = {name: x.float() for name, x in known.items()}
        first, options = next(iter(known.values())), dict(self.geometry)
        if first.dtype == torch.float32:
            options["precision"] = self.precision or tf32_switch(False, first)
        operator, operands = self.operator, dict(known)
        if operator == "gemm":
            operands = {"a": known["x"], "b": known["w"]}
        elif role != "dy":
            operator, options["is_transposed"] = "conv_gradient", operator != "conv"
        launch = Launch(operator, options, operands, {"out": like})
        roles = (*known, role)
        return _Product.apply(lambda: launch.run()["out"], self, roles, None, *known.values())

    def gradient(self, role: str, like: Any, known: Mapping[str, Any]) -> Any:
        if self.operator != "gemm":
            return self.solve(role, Result.like(like), known)
        x, w, dy = (({role: like} | dict(known))[name] for name in ("x", "w", "dy"))
        if w.ndim == 1:
            w, dy = w[:, None], dy[..., None]
        if x.ndim == 1:
            x, dy = x[None], dy.unsqueeze(-2)
        own, left, right = (x, dy, w.mT) if role == "x" else (w, x.mT, dy)
        left, right = _join_broadcast_axes(own, left, right)
        # A gradient that lies in memory as its tensor does is accumulated with no copy.
        is_transposed = Result.like(own).order[-1] == own.ndim - 2
        left, right = (right.mT, left.mT) if is_transposed else (left, right)
        batch = torch.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        shape = (*batch, left.shape[-2], right.shape[-1])
        result = self.solve("dy", Result.packed(shape, own.dtype), {"x": left, "w": right})
        return (result.mT if is_transposed else result).reshape(like.shape)


def _join_broadcast_axes(own: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """The operands whose product is `left @ right`, summed over the batch axes that `own` lacks.

    Those axes become part of the inner one, so that the sum is in the product's accumulators.
    """
    rank = max(left.ndim, right.ndim)
    own, left, right = (x[(None,) * (rank - x.ndim)] for x in (own, left, right))
    summed = [axis for axis in range(rank - 2) if own.shape[axis] == 1]
    kept = [axis for axis in range(rank - 2) if axis not in summed]
    return (
        left.permute(*kept, -2, *summed, -1).flatten(len(kept) + 1),
        right.permute(*kept, *summed, -2, -1).flatten(len(kept), -2),
    )


def _sum_to(gradient: Any, shape: Sequence[Any]) -> Any:
    added = gradient.ndim - len(shape)
    axes = [axis for axis in range(gradient.ndim) if axis < added or shape[axis - added] == 1]
    return (gradient.sum(axes, dtype=torch.float32) if axes else gradient).reshape(shape)


def _through_epilogue(
    epilogue: TorchEpilogue, acc: Any, fused: Sequence[Any], dy: Any
) -> list[Any]:
    """The gradients of the accumulators, and of those fused tensors that need one."""
    is_recording = torch.is_grad_enabled()
    with torch.enable_grad():
        # Autograd stops at these views, even where a fused tensor is an operand as well.
        inputs = [x.view_as(x) for x in (acc.requires_grad_(acc.is_floating_point()), *fused)]
        y = epilogue(*inputs).expand(dy.shape)
    wanted = [x for x in inputs if x.requires_grad]
    if not y.requires_grad:
        return [torch.zeros_like(x) for x in inputs]
    options = {"create_graph": is_recording, "materialize_grads": True}
    found = iter(torch.autograd.grad(y, wanted, dy.to(y.dtype), **options))
    return [next(found) if x.requires_grad else None for x in inputs]


class _Product(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        context: Any,
        compute: Callable[[], Any],
        problem: _Problem,
        roles: Sequence[str],
        epilogue: TorchEpilogue | str | None,
        *inputs: Any,
    ) -> Any:
        """`inputs` are two operands and the fused tensors, and `compute` gives the result of them.

        `roles` are those of the operands and the result. An `epilogue` that is None, or a name in
        `_FROM_RESULT`, follows the addition of the only fused tensor, if there is one.
        """
        result = compute()
        context.problem, context.roles, context.epilogue = problem, roles, epilogue
        context.devices = _devices.entered.get()
        context.shapes = [x.shape for x in inputs[2:]]
        needed = inputs[2:] if callable(epilogue) else [result] if epilogue else []
        context.save_for_backward(*inputs[:2], *needed)
        return result

    @staticmethod
    def backward(context: Any, dy: Any) -> tuple[Any, ...]:
        first, second, *saved = context.saved_tensors
        problem, (a, b, result), epilogue = context.problem, context.roles, context.epilogue
        needs_first, needs_second, *needs_fused = context.needs_input_grad[4:]
        with _autograd.on_devices(context.devices):
            if callable(epilogue):
                # Multiplying again costs less memory than keeping the accumulators would.
                dtype = torch.float32 if first.is_floating_point() else torch.int32
                acc = problem.solve(result, Result.like(dy, dtype), {a: first, b: second})
                wide, *fused = _through_epilogue(epilogue, acc, saved, dy)
                dy = wide.to(dy.dtype) if needs_first or needs_second else None
            else:
                dy = _FROM_RESULT[epilogue](dy, *saved) if epilogue else dy
                pairs = zip(context.shapes, needs_fused, strict=True)
                fused = [_sum_to(dy, shape) if needs else None for shape, needs in pairs]
            return (
                *(None, None, None, None),
                problem.gradient(a, first, {b: second, result: dy}) if needs_first else None,
                problem.gradient(b, second, {a: first, result: dy}) if needs_second else None,
                *(x if needs else None for x, needs in zip(fused, needs_fused, strict=True)),
            )


def run_and_record(
    compute: Callable[[], Any],
    operator: str,
    operands: Sequence[Any],
    fused: Mapping[str, Any],
    epilogue: Any,
    geometry: Mapping[str, Any],
    precision: str | None = None,
) -> Any:
    """Returns `compute()`, made differentiable. It is a call of `operator` with these arguments.

    `fused` has the bias and the epilogue's other tensors and numbers.
    """
    fused = {name: x for name, x in fused.items() if x is not None}
    if operator != "gemm" and getattr(fused.get("bias"), "ndim", 0) == 1:
        fused["bias"] = fused["bias"][(..., *[None] * (operands[1].ndim - 2))]
    is_simple = epilogue is None or (isinstance(epilogue, str) and epilogue in _FROM_RESULT)
    if not is_simple:
        epilogue = _torch_epilogues.translate(epilogue, operands[0], fused)
    tensors = [x for x in fused.values() if isinstance(x, torch.Tensor)]
    problem = _Problem(operator, geometry, precision)
    result = _Product.apply(compute, problem, ("x", "w", "dy"), epilogue, *operands, *tensors)
    if not result.is_floating_point():
        raise InputError(
            f"a gradient is needed, but a result of {result.dtype} has none; "
            "ask for a float, or call under torch.no_grad()"
        )
    return result
