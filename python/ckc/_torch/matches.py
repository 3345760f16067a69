"""How CKC takes attention or a norm as one launch, and how autograd records that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

import torch

from ckc import _autograd, _devices
from ckc._errors import InputError
from ckc._torch.launch import Launch, Result


class Gradient(NamedTuple):
    """The launch that differentiates another. It calls the gradient of a tensor `t` `dt`."""

    operator: str
    options: Mapping[str, Any]
    #: The other launch's tensors and results that it reads, besides the results' gradients.
    reads: Sequence[str]
    #: The other launch's tensors whose gradients it writes, each laid out like its tensor.
    writes: Sequence[str]

    def launch(self, forward: Launch, read: Mapping[str, Any]) -> Launch:
        """The launch has the fusion of `forward`, and writes gradients only of what that got."""
        given = forward.given
        results = {f"d{name}": Result.like(given[name]) for name in self.writes if name in given}
        return forward._replace(
            operator=self.operator, options=self.options, tensors=read, results=results
        )

    def select(self, known: Mapping[str, Any]) -> dict[str, Any]:
        return {name: known[name] for name in self.reads if name in known}


class Match(NamedTuple):
    operator: str
    options: Mapping[str, Any]
    tensors: Mapping[str, Any]
    #: The name of the result that PyTorch's operator returns, and whose layout PyTorch decides.
    result: str
    #: What else the launch writes, such as the statistics that its gradient reads.
    other_results: Mapping[str, Result] = MappingProxyType({})
    #: None if no gradient is needed.
    gradient: Gradient | None = None
    #: The result's axes in memory, if its only user has a better order than PyTorch's.
    order: Sequence[int] | None = None


class _LastDerivative(torch.autograd.Function):  # type: ignore[misc]
    """A gradient under `create_graph`. Differentiating it is refused, and not taken for zero."""

    @staticmethod
    def forward(context: Any, launch: Launch, *_: Any) -> tuple[Any, ...]:
        context.operator = launch.operator
        return tuple(launch.run().values())

    @staticmethod
    def backward(context: Any, *_: Any) -> NoReturn:
        raise InputError(f"{context.operator} has no gradient; CKC gives only the first derivative")


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, forward: Launch, gradient: Gradient, *_: Any) -> tuple[Any, ...]:
        results = forward.run()
        read = gradient.select(forward.given | results)
        context.save_for_backward(*read.values())
        context.set_materialize_grads(False)
        context.names = [*forward.given], [*results], [*read]
        context.launch, context.devices = gradient.launch(forward, {}), _devices.entered.get()
        context.first = next(iter(forward.results.values()))
        return tuple(results.values())

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        inputs, results, read = context.names
        tensors = dict(zip(read, context.saved_tensors, strict=True))
        tensors |= {f"d{name}": x for name, x in zip(results, gradients, strict=True)}
        if gradients[0] is None:
            # Only another result was used, such as attention's LSE.
            zeros = tensors[read[0]].new_zeros(context.first.shape, dtype=context.first.dtype)
            tensors[f"d{results[0]}"] = zeros
        launch = context.launch._replace(tensors=tensors)
        with _autograd.on_devices(context.devices):
            if torch.is_grad_enabled():
                made = _LastDerivative.apply(launch, *launch.given.values())
                found = dict(zip(launch.results, made, strict=True))
            else:
                found = launch.run()
        return None, None, *(found.get(f"d{name}") for name in inputs)


def run_and_record(forward: Launch, gradient: Gradient | None) -> dict[str, Any]:
    if gradient is None:
        with torch.no_grad():
            return forward.run()
    results = _Recorded.apply(forward, gradient, *forward.given.values())
    return dict(zip(forward.results, results, strict=True))
