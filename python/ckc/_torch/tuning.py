"""Times a call's schedules on the GPU at hand, beside the kernel that PyTorch would use."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ckc import _devices, _native
from ckc._arrays import layout_of
from ckc._errors import InputError
from ckc._torch import assembler, sites
from ckc._torch.calls import GraphCall

IS_SLOWER = "PyTorch's kernel was measured to be faster"
_CANDIDATES = 12
_results: dict[str, GraphCall | None] = {}


def milliseconds(function: Callable[[], Any]) -> float:
    from torch._inductor.runtime.benchmarking import benchmarker

    return float(benchmarker.benchmark_gpu(function))


class Rival(NamedTuple):
    """What PyTorch would run in place of a call."""

    function: Callable[..., Any]
    arguments: Sequence[Any]
    #: Whether it leaves an epilogue undone, for which it is charged one pass over the result.
    lacks_epilogue: bool = False


def _random_like(x: Any, channels_last: bool) -> Any:
    if not isinstance(x, torch.Tensor):
        return x
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    generator = torch.Generator(x.device).manual_seed(0)
    memory = torch.randn(span, device=x.device, generator=generator).to(x.dtype)
    result = memory.as_strided(x.shape, x.stride())
    if channels_last and x.ndim > 3 and x.shape[1] >= 8 and 0 not in x.stride():
        return result.movedim(1, -1).contiguous().movedim(-1, 1)
    return result


def _time_schedules(call: GraphCall, tensors: Sequence[Any]) -> list[tuple[float, GraphCall]]:
    layouts = [layout_of("a tensor", x) for x in tensors]
    place = tensors[0].get_device()
    device, unit = _devices.torch_gpu(place), call.trace(layouts)
    schedules = _native.propose_schedules(_native.Source(unit.text, unit.name), device.target)

    def compile(schedule: str) -> GraphCall | None:
        with contextlib.suppress(InputError):
            assembler.load(dataclasses.replace(unit, schedule=schedule), place, device)
            return dataclasses.replace(call, options=call.options | {"schedule": schedule})
        return None

    def time(each: GraphCall) -> float:
        function = sites.load(sites.describe(each.text(), [layouts], tensors[0].device))
        return milliseconds(functools.partial(function, *tensors))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        compiled = [*pool.map(compile, schedules[:_CANDIDATES])]
    return [(time(each), each) for each in compiled if each]


def tune(
    call: GraphCall, tensors: Sequence[Any], rival: Rival, channels_last: bool = False
) -> GraphCall | None:
    """The call with its fastest schedule, or None if the rival is faster still.

    The tensors are fake, and the last is the result. With `channels_last`, images are timed in
    that layout whatever the graph says, since `lowering` will change them to it.
    """
    described = [(x.dtype, x.device, x.shape, x.stride()) for x in tensors]
    device = tensors[0].device
    if device.type != "cuda" or any(type(n) is not int for x in described for n in (*x[2], *x[3])):
        return call
    key = f"{call.text()} {described} {channels_last}"
    if key not in _results:
        like = functools.partial(_random_like, channels_last=channels_last)
        with (
            _disable_current_modes(),
            torch._dispatch.python.no_python_dispatcher(),
            torch.no_grad(),
            torch.cuda.device(device),
        ):
            theirs = [*map(like, rival.arguments)]
            after = torch.Tensor.neg_ if rival.lacks_epilogue else lambda x: x
            times: list[Any] = [(milliseconds(lambda: after(rival.function(*theirs))), None)]
            times += _time_schedules(call, [*map(like, tensors)])
        _results[key] = min(times, key=lambda each: each[0])[1]
    return _results[key]
