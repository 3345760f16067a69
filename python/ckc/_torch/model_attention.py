"""Attention with the options that models ask for, under `ckc.flash_attn` and `ckc.transformers`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ckc import _autocast
from ckc._attention import checked_dropout, refuse_learned
from ckc._torch.attention import guard_sizes, run
from ckc._torch.steps import StepList

#: The names of the fused tensors, in the form that steps need.
_SLOPES, _OFFSET, _BIAS = "x0", "x1", "x2"


def _capped_and_biased(softcap: float, tensors: Mapping[str, Any]) -> list[list[Any]]:
    steps, score = StepList(torch.float32), "acc"
    if softcap > 0:
        score = steps.add("mul", steps.add("tanh", steps.add("mul", score, 1 / softcap)), softcap)
    if tensors.get(_SLOPES) is not None:
        distance = steps.add("abs", steps.add("sub", steps.add("add", "i", _OFFSET), "j"))
        score = steps.add("sub", score, steps.add("mul", _SLOPES, distance))
    if tensors.get(_BIAS) is not None:
        score = steps.add("add", score, _BIAS)
    return steps.ending_in(score)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    dropout_p: float,
    scale: float | None,
    is_causal: bool,
    window: Sequence[int | None],
    softcap: float,
    needs_lse: bool = False,
    alibi: Sequence[Any] = (None, None),
    bias: Any = None,
    **tensors: Any,
) -> tuple[Any, ...]:
    """Returns `out`, and `lse` if that is needed.

    Masks are bottom-right, and the result has its heads after its rows in memory. `alibi` has the
    slopes, and the number of keys less that of queries. It and `bias` follow the soft cap.

    Dynamo does not look inside this, so any back end takes it. AOTAutograd finds launches in it.
    """
    q, k, v = map(_autocast.narrowed, (q, k, v))
    tensors = {"q": q, "k": k, "v": v, _SLOPES: alibi[0], _OFFSET: alibi[1], _BIAS: bias} | tensors
    refuse_learned(scale=scale, softcap=softcap)
    if type(q) is not torch.Tensor:
        guard_sizes(tensors)
    # These may be symbolic, and are compiled in.
    options = {
        "scale": int(q.shape[-1]) ** -0.5 if scale is None else float(scale),
        "dropout_p": checked_dropout(float(dropout_p)),
        "window": [None if n is None else int(n) for n in window],
    }
    options |= {"is_causal": bool(is_causal), "bottom_right": True, "enable_gqa": True}
    *batch, head, row, column = range(q.ndim)
    steps, order = _capped_and_biased(float(softcap), tensors), [*batch, row, head, column]
    found = run(tensors, options, steps=steps, order=order, needs_lse=needs_lse)
    return (found["out"], found["lse"]) if needs_lse else (found["out"],)
