"""PyTorch's autograd for the convolutions, and for the operators over rows.

A convolution has three tensors: its input `x`, its filter `w` and its output `y`. We call these
names roles. `conv`, `conv-bwd-data` and `conv-bwd-weight` each compute one role from the other two,
and the gradients of each are the other two operators. So one `Function` gives every derivative.
"""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ckc import _devices, _native, _operands, _operators, _row_calls
from ckc._arrays import has_tangent
from ckc._compiled import Schedule
from ckc._problems import Flags, tensors_of


def _solve(role: str, like: Any, flags: Flags, known: Mapping[str, Any]) -> Any:
    """Computes `x`, `w` or `y` from the other two, with the type and the layout of `like`."""
    operator = "conv" if role == "y" else _native.gradient_operator("conv", role)
    roles = [name.removeprefix("d") for name, _, _ in tensors_of(operator, flags)]
    operands = {name: known[name] for name in roles[:2]}
    # After an `out_dtype`, the gradient may not fit the other operand's type.
    if len({each.dtype for each in operands.values()}) > 1:
        operands = {name: each.float() for name, each in operands.items()}
    out = torch.empty_like(like)
    with torch.no_grad():
        _operators.run_gradient(operator, flags, operands, out)
    return _Convolution.apply(lambda: out, flags, roles, *operands.values(), None)


class _Convolution(torch.autograd.Function):  # type: ignore[misc]
    """Attaches a result that has been computed already to its inputs."""

    @staticmethod
    def forward(
        context: Any,
        get_result: Callable[[], Any],
        flags: Flags,
        roles: Sequence[str],
        *inputs: Any,
    ) -> Any:
        """`inputs` are two operands and a bias. `roles` are those of the operands and the result.

        The result comes through a function, since autograd would treat a tensor as an input.
        """
        context.flags, context.roles, context.devices = flags, roles, _devices.entered.get()
        context.save_for_backward(*inputs[:2])
        return get_result()

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, ...]:
        (first, second), (a, b, result) = context.saved_tensors, context.roles
        needs_first, needs_second, needs_bias = context.needs_input_grad[3:]
        channel = gradient.ndim - second.ndim + 1
        others = [axis for axis in range(gradient.ndim) if axis != channel]
        flags = context.flags
        with context.devices[-1] if context.devices else contextlib.nullcontext():
            return (
                *(None, None, None),
                _solve(a, first, flags, {b: second, result: gradient}) if needs_first else None,
                _solve(b, second, flags, {a: first, result: gradient}) if needs_second else None,
                gradient.sum(others, dtype=torch.float32) if needs_bias else None,
            )


def can_record(*arrays: Any) -> bool:
    """Whether the arrays are all tensors, outside `torch.func` and with no forward-mode tangent."""
    tensors = [x for x in arrays if x is not None and not isinstance(x, numbers.Real)]
    are_plain = all(isinstance(each, torch.Tensor) and not has_tangent(each) for each in tensors)
    return are_plain and not torch._C._are_functorch_transforms_active()


def record(
    result: Any, is_transposed: bool, x: Any, w: Any, bias: Any, geometry: Sequence[Any]
) -> Any:
    """Makes `result`, the convolution of `x` with `w`, differentiable."""
    describe = _operands.conv_transpose_flags if is_transposed else _operands.conv_flags
    flags = describe(tuple(x.shape), tuple(w.shape), *geometry)
    if is_transposed:
        # With much output padding, `x` is smaller than the problem's `y`. Zeros make up the rest.
        _, (_groups, _images, _channels, *pixels), _ = tensors_of("conv", flags)[-1]
        if x.shape[-len(pixels) :] != tuple(pixels):
            missing = [n - has for n, has in zip(pixels[::-1], x.shape[::-1], strict=False)]
            x = torch.nn.functional.pad(x, [n for more in missing for n in (0, more)])
    return _Convolution.apply(lambda: result, flags, "ywx" if is_transposed else "xwy", x, w, bias)


class _Rows(torch.autograd.Function):  # type: ignore[misc]
    """An operator over rows. Its gradient is one call of another, and has no gradient itself."""

    @staticmethod
    def forward(
        context: Any,
        call: _row_calls.Call,
        backward: _row_calls.Gradient,
        schedule: Schedule,
        *inputs: Any,
    ) -> tuple[Any, ...]:
        results = _row_calls.run(call, schedule)
        arrays = {**call.inputs, **results}
        read = [name for name in backward.reads if arrays.get(name) is not None]
        context.save_for_backward(*(arrays[name] for name in read))
        context.mark_non_differentiable(*(x for n, x in results.items() if n not in ("y", "sum")))
        context.names = read, list(call.inputs), list(results)
        context.make_call, context.devices = backward.make_call, _devices.entered.get()
        return tuple(results.values())

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        read, inputs, outputs = context.names
        saved = dict(zip(read, context.saved_tensors, strict=True))
        call = context.make_call(saved, dict(zip(outputs, gradients, strict=True)))
        with context.devices[-1] if context.devices else contextlib.nullcontext():
            results = _row_calls.run(call)
        results["dresidual"] = results["dx"]
        pairs = zip(inputs, context.needs_input_grad[3:], strict=True)
        return None, None, None, *(results.get(f"d{n}") if needs else None for n, needs in pairs)


def run_and_record(
    call: _row_calls.Call, backward: _row_calls.Gradient, schedule: Schedule
) -> dict[str, Any]:
    results = _Rows.apply(call, backward, schedule, *call.inputs.values())
    return dict(zip(call.outputs, results, strict=True))
