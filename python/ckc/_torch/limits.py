"""Why CKC cannot take an operator. Each function gives the reason, or "" if there is none."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from ckc._arrays import Layout
from ckc._errors import InputError
from ckc._torch.calls import TYPES, GraphCall
from ckc._torch.launch import Launch, Result
from ckc._torch.nodes import hint, hinted_layout

_MAX_HEAD_SIZE = 576


def of_tensors(tensors: Sequence[Any]) -> str:
    for x in tensors:
        if x.dtype not in TYPES:
            return f"CKC does not take {str(x.dtype).removeprefix('torch.')}"
        if x.device.type not in ("cpu", "cuda") or x.device != tensors[0].device:
            return "its tensors are not all on the CPU or on one GPU"
        if x.layout is not torch.strided or x.is_nested:
            return "a tensor is not dense"
        if not math.prod(map(hint, x.shape)):
            return "a tensor is empty"
    return ""


def of_attention(q: Any, k: Any, v: Any) -> str:
    if max(hint(q.shape[-1]), hint(v.shape[-1])) > _MAX_HEAD_SIZE:
        return f"its heads are larger than {_MAX_HEAD_SIZE}"
    return of_tensors([q, k, v])


def of_call(call: GraphCall, tensors: Sequence[Any]) -> str:
    """Asks the operator itself. It gets a fake tensor or a `Result` for each of its parameters."""
    layouts = (x.hinted_layout() if isinstance(x, Result) else hinted_layout(x) for x in tensors)
    return _refusal(call.text(), *layouts)


def of_launch(launch: Launch) -> str:
    return of_call(launch.call(), [*launch.given.values(), *launch.results.values()])


@functools.lru_cache(maxsize=1024)
def _refusal(text: str, *layouts: Layout) -> str:
    try:
        GraphCall.parse(text).trace(layouts)
    except InputError as error:
        return f"CKC refuses it: {str(error).splitlines()[0]}"
    return ""
