"""The operators over rows that a graph holds, with every tensor and result passed by name.

The names are the operators' own, as in docs/reference/operators.md. Which of them are given decides
the flags. PyTorch has checked the shapes already.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from ckc import _row_calls
from ckc._arrays import layout_of
from ckc._compiled import Schedule
from ckc._row_calls import Call, with_open_sizes
from ckc._rows import image_sizes

_NORMS = ("layer_norm", "rms_norm", "group_norm", "batch_norm")
#: The options that a compiled norm gets at run time.
FLOATS = ("eps", "momentum")
#: The results that are new values of tensors. The kernel can write each over its tensor.
UPDATES = {"new_mean": "running_mean", "new_var": "running_var"}
_RESULTS = ("y", "mean", "rstd", "new_mean", "new_var", "dx", "dgamma", "dbeta")


@with_open_sizes
def _norm(
    operator: str,
    axes: int = 0,
    groups: int | None = None,
    epilogue: str | None = None,
    schedule: Schedule = None,
    **arguments: Any,
) -> Any:
    """A layer or an RMS norm is over the last `axes` axes. A `residual` is added after the norm."""
    floats = {name: arguments.pop(name) for name in FLOATS if name in arguments}
    layouts = {name: layout_of(name, x) for name, x in arguments.items()}
    x, is_gradient = layouts["x"], "dy" in layouts
    if axes:
        flags: dict[str, Any] = {"m": math.prod(x.shape[:-axes]), "n": math.prod(x.shape[-axes:])}
    else:
        flags = image_sizes(x) | {"groups": groups}
    flags |= {
        "dtype": x.dtype,
        "out-dtype": layouts["dy" if is_gradient else "y"].dtype,
        "no-gamma": "gamma" not in layouts,
        "no-beta": not operator.startswith("rms") and not layouts.keys() & {"beta", "dbeta"},
        "stats": "rstd" in layouts and not is_gradient,
        "running": "new_mean" in layouts,
        "residual": "store" if "dsum" in layouts else "residual" in layouts and "after",
        "epilogue": epilogue,
    }
    written = [name for name in _RESULTS if name.startswith("d") == is_gradient]
    outputs = {name: layouts[name] for name in written if name in layouts}
    return _row_calls.run(Call(operator, flags, arguments, outputs, floats), schedule, True)


@with_open_sizes
def _channel_sums(x: Any, y: Any, schedule: Schedule = None) -> Any:
    """Sums an image over all its axes but the second."""
    image, sums = layout_of("x", x), layout_of("y", y)
    axes = ",".join(str(axis) for axis in range(len(image.shape)) if axis != 1)
    flags = {"shape": image.shape, "axes": axes, "dtype": image.dtype, "out-dtype": sums.dtype}
    call = Call("reduce", flags | {"op": "sum"}, {"x": x, "y": y}, {"y": sums})
    return _row_calls.run(call, schedule, True)


OPERATORS: dict[str, Callable[..., Any]] = {"channel_sums": _channel_sums} | {
    norm + suffix: functools.partial(_norm, norm.replace("_", "-") + own_suffix)
    for norm in _NORMS
    for suffix, own_suffix in (("", ""), ("_backward", "-bwd"))
}
