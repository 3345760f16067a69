"""`torch.ops.ckc.launch`, which stands for any call of CKC in a graph that the back end made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ckc._torch.calls import GraphCall

# `call` is an `GraphCall`. `order` lists the result's axes in memory, slowest first.
torch.library.define(
    "ckc::launch",
    "(str call, Tensor[] tensors, SymInt[] size, int[] order, ScalarType dtype) -> Tensor",
)
launch = torch.ops.ckc.launch.default


def _allocate(call: str, tensors: Any, size: Any, order: Sequence[int], dtype: Any) -> Any:
    return torch.empty_permuted(size, order, dtype=dtype, device=tensors[0].device)


def _run(call: str, tensors: Any, *result: Any) -> Any:
    return GraphCall.parse(call).run(tensors, _allocate(call, tensors, *result))


torch.library.register_fake("ckc::launch", _allocate)
torch.library.impl("ckc::launch", ("cpu", "cuda"), _run)


def has_many_convolutions(graph: Any) -> bool:
    """Whether a graph gains more from channels-last images than its transposes would cost."""
    calls = [
        GraphCall.parse(x.args[0]) for x in graph.find_nodes(op="call_function", target=launch)
    ]
    others = graph.find_nodes(op="call_function", target=torch.ops.aten.convolution.default)
    return sum(call.operator.startswith("conv") for call in calls) + len(others) >= 3
