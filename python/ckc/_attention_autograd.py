"""PyTorch's autograd for `ckc.attention`: turns a call into the launch that autograd records."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ckc import _fusions
from ckc._arrays import Table, layout_of
from ckc._attention_operands import Options, broadcast_heads
from ckc._compiled import Schedule, spell_schedule
from ckc._errors import ArgumentTypeError, InputError
from ckc._operators import as_number
from ckc._torch import attention
from ckc._torch.calls import TYPES
from ckc._torch.launch import DirectLaunch
from ckc._types import STORED, resolve


def _check(operands: Mapping[str, Any], fused: Mapping[str, Any], options: Options) -> None:
    """Gives the errors of a call with no gradient, before PyTorch's own could come in their way."""
    with torch.no_grad():
        q, k, v = (layout_of(name, x) for name, x in operands.items())
        broadcast_heads(q, k, v, options.enable_gqa)
        for name, x in fused.items():
            if isinstance(x, torch.Tensor):
                layout_of(name, x)
            elif isinstance(x, Table) and x.array.requires_grad:
                raise InputError(
                    f"the ckc.Table '{name}' requires a gradient, which a table does not get; "
                    "detach it, or index it in PyTorch and pass the result as a plain tensor"
                )


def _renamed(score_mod: Any, names: Mapping[str, str]) -> _fusions.TracedOnce:
    """`score_mod` with other names for its arguments. `names` maps those to its own."""

    def function(score: Any, b: Any, h: Any, i: Any, j: Any, **values: Any) -> Any:
        return score_mod(score, b, h, i, j, **{names[name]: x for name, x in values.items()})

    return _fusions.TracedOnce(function)


def run_and_record(
    operands: Mapping[str, Any],
    extras: Mapping[str, Any],
    fused: Mapping[str, Any],
    score_mod: Any,
    options: Options,
    out_dtype: object,
    schedule: Schedule,
) -> dict[str, Any]:
    """Returns `out` and `lse`. `fused` has the mask, and the arguments of `score_mod`."""
    fused = {name: as_number(x) for name, x in fused.items() if x is not None}
    _check(operands, fused, options)
    dtype = getattr(torch, STORED[resolve(out_dtype or operands["q"].dtype, "out_dtype")])
    if not {dtype, operands["q"].dtype} <= {*TYPES}:
        raise InputError(
            "a gradient is needed, which attention has only in float32, float16 and bfloat16; "
            "use one of those, or call under torch.no_grad()"
        )
    if score_mod is not None and not callable(score_mod):
        raise ArgumentTypeError(f"score_mod must be a function, not a {type(score_mod).__name__}")
    # The user's names for fused arguments might be those of the gradient's own arrays.
    given = {"attn_mask": fused.pop("attn_mask", None)}
    wanted = _fusions.parameter_names(score_mod)[5:] if fused and score_mod else []
    _fusions.check_all_used(fused, "score_mod", wanted)
    names = {f"x{index}": name for index, name in enumerate(fused)}
    given |= {new: fused[old] for new, old in names.items()}

    tables = [name for name, x in given.items() if isinstance(x, Table)]
    given |= {name: given[name].array for name in tables}
    tensors = {name: x for name, x in given.items() if isinstance(x, torch.Tensor)}
    numbers = {name: x for name, x in given.items() if name not in tensors and x is not None}
    shared = options._asdict() | numbers
    if score_mod is not None:
        shared["score_mod"] = _renamed(score_mod, names)
    return attention.run(
        {**operands, **extras, **tensors},
        shared,
        tables=tables,
        dtype=dtype,
        schedule=spell_schedule(schedule),
        kind=DirectLaunch,
    )
