"""PyTorch's autograd for the operators over rows, and what that of the others shares with it."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Sequence
from typing import Any

import torch

from ckc import _devices, _row_calls
from ckc._arrays import has_tangent
from ckc._compiled import Schedule


def can_record(*arrays: Any) -> bool:
    """Whether the arrays are all tensors, outside `torch.func` and with no forward-mode tangent."""
    tensors = [x for x in arrays if x is not None and not isinstance(x, numbers.Real)]
    are_plain = all(isinstance(each, torch.Tensor) and not has_tangent(each) for each in tensors)
    return are_plain and not torch._C._are_functorch_transforms_active()


def on_devices(entered: Sequence[_devices.Device]) -> contextlib.AbstractContextManager[Any]:
    """Takes a backward pass to its forward pass's device, given `_devices.entered` of that time."""
    return entered[-1] if entered else contextlib.nullcontext()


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
        with on_devices(context.devices):
            results = _row_calls.run(call)
        results["dresidual"] = results["dx"]
        pairs = zip(inputs, context.needs_input_grad[3:], strict=True)
        return None, None, None, *(results.get(f"d{n}") if needs else None for n, needs in pairs)


def run_and_record(
    call: _row_calls.Call, backward: _row_calls.Gradient, schedule: Schedule
) -> dict[str, Any]:
    results = _Rows.apply(call, backward, schedule, *call.inputs.values())
    return dict(zip(call.outputs, results, strict=True))
