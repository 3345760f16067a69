"""A call of one of CKC's operators, as text that a graph or generated code can hold."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

import ckc
from ckc import _attention, _denormals, _operators
from ckc._arrays import Layout
from ckc._compiled import Unit
from ckc._fusions import Steps
from ckc._torch import rows

#: The types that CKC takes from a graph.
TYPES = (torch.float32, torch.float16, torch.bfloat16)
#: What a call may name. Each function takes its tensors, its options and its results as keywords,
#: and its program calls the tensors and the results by the same names.
OPERATORS: dict[str, Callable[..., Any]] = {
    "gemm": ckc.gemm,
    "conv": ckc.conv,
    "conv_transpose": ckc.conv_transpose,
    "conv_gradient": _operators.conv_gradient,
    "attention": _attention.forward_by_name,
    "attention_backward": _attention.backward_by_name,
    **rows.OPERATORS,
}


def _plain(option: Any) -> Any:
    """For the kinds of sequences and integers that JSON does not know."""
    return [*option] if isinstance(option, Sequence) else int(option)


@dataclass(frozen=True)
class GraphCall:
    #: One of `OPERATORS`.
    operator: str
    #: The keyword for each tensor, in the order in which they are passed.
    names: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    #: The epilogue or the `score_mod`, as in `Steps`.
    steps: list[list[Any]] = field(default_factory=list)
    #: The tensors that the steps index for themselves.
    tables: list[str] = field(default_factory=list)
    #: The keyword for each result. An epilogue applies to the first.
    results: list[str] = field(default_factory=lambda: ["out"])
    #: Inductor's cache keeps code that holds this text. Raise it when `lowering` changes that code.
    version: int = 2

    def text(self) -> str:
        return json.dumps(vars(self), default=_plain)

    @staticmethod
    @functools.lru_cache(maxsize=1024)
    def parse(text: str) -> GraphCall:
        return GraphCall(**json.loads(text))

    @property
    def is_convolution(self) -> bool:
        """Like `is_norm`, this covers gradients too."""
        return self.operator.startswith("conv")

    @property
    def is_norm(self) -> bool:
        return "_norm" in self.operator

    def parameter_names(self) -> list[str]:
        """What the compiled program calls the tensors, and then the results."""
        return [*self.names, *self.results]

    def floats(self) -> dict[str, float]:
        """The options that the compiled program gets at run time."""
        return {name: self.options[name] for name in rows.FLOATS if name in self.options}

    def warn_of_denormals(self, tensors: Sequence[Any]) -> None:
        """All but the operators over rows multiply their first tensor by another."""
        if self.operator not in rows.OPERATORS:
            _denormals.warn_if_flushed(tensors[0])

    def run(self, *tensors: Any) -> Any:
        """Takes the tensors, and then the results to fill."""
        pairs = zip(self.parameter_names(), tensors, strict=True)
        arguments = {name: ckc.Table(x) if name in self.tables else x for name, x in pairs}
        if self.steps:
            fusion = "score_mod" if self.operator.startswith("attention") else "epilogue"
            arguments[fusion] = Steps(json.dumps(self.steps))
        with torch.no_grad(), torch._C._DisableAutocast():
            return OPERATORS[self.operator](**arguments, **self.options)

    def trace(self, layouts: Sequence[Layout]) -> Unit:
        """The program for the layouts of the tensors, and then of the results."""
        return _operators.unit_of(self.run, *layouts)


def tf32_switch(is_convolution: bool, tensor: Any) -> str:
    """The `precision` that PyTorch's own operator would have. cuDNN has a switch of its own."""
    backends, is_nvidia = torch.backends, tensor.is_cuda and not torch.version.hip
    switch = backends.cudnn.conv if is_convolution and is_nvidia else backends.cuda.matmul
    return "tf32" if switch.fp32_precision == "tf32" else "exact"
