"""Matches PyTorch's norms for `capture`. Each function has the arguments of its ATen operator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ckc._torch import limits
from ckc._torch.launch import Result
from ckc._torch.matches import Gradient, Match


def _norm(
    operator: str,
    needs_gradient: bool,
    tensors: Sequence[Any],
    eps: float | None,
    rows: Sequence[Any],
    **sizes: int,
) -> Match | str:
    """`tensors` are the input, the weight and the bias. `rows` is the shape of the statistics."""
    if reason := limits.of_tensors([x for x in tensors if x is not None]):
        return reason
    names = "x", "gamma", "beta"
    options = {**sizes, "eps": torch.finfo(torch.float32).eps if eps is None else float(eps)}
    match = Match(operator, options, dict(zip(names, tensors, strict=False)), "y")
    if not needs_gradient:
        return match
    statistics = ["rstd"] if operator == "rms_norm" else ["mean", "rstd"]
    return match._replace(
        other_results=dict.fromkeys(statistics, Result.packed(rows, torch.float32)),
        gradient=Gradient(f"{operator}_backward", sizes, ["x", "gamma", *statistics], names),
    )


def _rows(x: Any, shape: Sequence[Any]) -> Any:
    # A row's length is compiled in, so this lets Dynamo guard on it.
    for size in shape:
        int(size)
    return x.shape[: -len(shape)]


def layer_norm(
    needs_gradient: bool,
    x: Any,
    shape: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *_: Any,
) -> Match | str:
    tensors = x, weight, bias
    return _norm("layer_norm", needs_gradient, tensors, eps, _rows(x, shape), axes=len(shape))


def rms_norm(
    needs_gradient: bool, x: Any, shape: Any, weight: Any = None, eps: float | None = None
) -> Match | str:
    return _norm("rms_norm", needs_gradient, (x, weight), eps, _rows(x, shape), axes=len(shape))


def group_norm(
    needs_gradient: bool,
    x: Any,
    groups: int,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *_: Any,
) -> Match | str:
    # The channels are compiled in, so this lets Dynamo guard on their number.
    int(x.shape[1])
    rows = x.shape[0], int(groups)
    return _norm("group_norm", needs_gradient, (x, weight, bias), eps, rows, groups=rows[1])


def batch_norm(
    needs_gradient: bool,
    x: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
    *_: Any,
) -> Match | str:
    if not training:
        # It is then elementwise, and so can be part of a product's epilogue.
        return ""
    if x.ndim < 2:
        return "its input has no axis for channels"
    match = _norm("batch_norm", needs_gradient, (x, weight, bias), eps, [int(x.shape[1])])
    if isinstance(match, str) or running_mean is running_var is None:
        return match
    if running_mean is None or running_var is None:
        return "it has only one of its running statistics"
    running = {"running_mean": running_mean, "running_var": running_var}
    updated = {"new_mean": Result.like(running_mean), "new_var": Result.like(running_var)}
    return limits.of_tensors([x, *running.values()]) or match._replace(
        options={**match.options, "momentum": float(momentum)},
        tensors={**match.tensors, **running},
        other_results={**match.other_results, **updated},
    )
