"""Warns when a backward pass multiplies `f16` on a chip that takes its denormals for zero."""

from __future__ import annotations

import functools
import sys
import warnings
from typing import Any

from ckc import _dispatch, _native


def warn_if_flushed(operand: Any) -> None:
    """Call this with a tensor that is about to be multiplied. Only a backward pass is warned of."""
    torch = sys.modules["torch"]
    if operand.dtype == torch.float16 and torch._C._current_graph_task_id() >= 0:
        _warn_once(_dispatch.device_at(operand.get_device()).target)


@functools.cache
def _warn_once(target: str) -> None:
    if limit := _native.f16_dots_flush_below(target):
        warnings.warn(
            f"ckc: this backward pass multiplies float16 on {target}, whose matrix instructions "
            f"take every value below {limit:.1e} for zero. Gradients are often that small, so "
            "training may stall. Use bfloat16, or scale the loss with torch.amp.GradScaler",
            RuntimeWarning,
            stacklevel=1,
        )
