"""How CKC takes an operator that `capture` keeps whole, and how autograd records that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import torch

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
        """In both lists, a name that the forward launch lacks is passed over."""
        given = forward.given
        results = {f"d{name}": Result.like(given[name]) for name in self.writes if name in given}
        return Launch(self.operator, self.options, read, results)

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


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, forward: Launch, gradient: Gradient, *_: Any) -> tuple[Any, ...]:
        results = forward.run()
        read = gradient.select(forward.given | results)
        context.save_for_backward(*read.values())
        context.set_materialize_grads(False)
        context.names = [*forward.given], [*results], [*read]
        context.launch = gradient.launch(forward, {})
        return tuple(results.values())

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        inputs, results, read = context.names
        tensors = dict(zip(read, context.saved_tensors, strict=True))
        tensors |= {f"d{name}": x for name, x in zip(results, gradients, strict=True)}
        found = context.launch._replace(tensors=tensors).run()
        return None, None, *(found.get(f"d{name}") for name in inputs)


def run_and_record(forward: Launch, gradient: Gradient | None) -> dict[str, Any]:
    if gradient is None:
        with torch.no_grad():
            return forward.run()
    results = _Recorded.apply(forward, gradient, *forward.given.values())
    return dict(zip(forward.results, results, strict=True))
