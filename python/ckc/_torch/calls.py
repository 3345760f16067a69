"""A call of one of CKC's operators, as text that a graph or generated code can hold."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch

import ckc
from ckc._arrays import Layout
from ckc._compiled import Unit
from ckc._fusions import Steps
from ckc._operators import unit_of

#: The types that CKC takes from a graph.
TYPES = (torch.float32, torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class GraphCall:
    #: The name of a function of the package `ckc`.
    operator: str
    #: The keyword for each tensor, in the order in which they are passed.
    names: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    #: The epilogue or the `score_mod`, as in `Steps`.
    steps: list[list[Any]] = field(default_factory=list)
    #: The tensors that the steps index for themselves.
    tables: list[str] = field(default_factory=list)
    #: Inductor's cache keeps code that holds this text. Raise it when `lowering` changes that code.
    version: int = 1

    def text(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    @functools.lru_cache(maxsize=1024)
    def parse(text: str) -> GraphCall:
        return GraphCall(**json.loads(text))

    def parameter_names(self) -> list[str]:
        """What the compiled program calls the tensors, and then the result."""
        if not self.operator.endswith("norm"):
            return [*self.names, "out"]
        return [*({"weight": "gamma", "bias": "beta"}.get(name, name) for name in self.names), "y"]

    def floats(self) -> dict[str, float]:
        """The options that the compiled program gets at run time."""
        return {"eps": self.options["eps"]} if "eps" in self.options else {}

    def run(self, tensors: Sequence[Any], out: Any) -> Any:
        pairs = zip(self.names, tensors, strict=True)
        arguments = {name: ckc.Table(x) if name in self.tables else x for name, x in pairs}
        if self.steps:
            fusion = "score_mod" if self.operator == "attention" else "epilogue"
            arguments[fusion] = Steps(json.dumps(self.steps))
        with torch.no_grad():
            return getattr(ckc, self.operator)(**arguments, **self.options, out=out)

    def trace(self, layouts: Sequence[Layout]) -> Unit:
        """The program for the layouts of the tensors, and then of the result."""
        return unit_of(self.run, layouts[:-1], layouts[-1])


def tf32_switch(is_convolution: bool, tensor: Any) -> str:
    """The `precision` that PyTorch's own operator would have. cuDNN has a switch of its own."""
    backends, is_nvidia = torch.backends, tensor.is_cuda and not torch.version.hip
    switch = backends.cudnn.conv if is_convolution and is_nvidia else backends.cuda.matmul
    return "tf32" if switch.fp32_precision == "tf32" else "exact"
