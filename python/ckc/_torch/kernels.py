"""Puts a call of a `@ckc.kernel` in a graph, as an operator that writes some of its tensors."""

from __future__ import annotations

import functools
import json
import types
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ckc._errors import InputError
from ckc._kernel import KernelFunction
from ckc._torch.nodes import hint, hinted_layout

_GUARDS_IDENTITY = torch.__version__ >= "2.16"
#: The kernels' functions, and those of their arguments that a graph cannot hold, by their `id`s.
_objects: dict[int, Any] = {}
_kernel_of = functools.cache(KernelFunction)

# `call` has the function's `id`, and for each argument its keyword, its kind and its position.
torch.library.define(
    "ckc::kernel",
    "(str call, Tensor[] read, Tensor(a!)[] written, SymInt[] integers, float[] floats) -> ()",
)


def _run(call: str, read: Any, written: Any, integers: Any, floats: Any) -> None:
    function, places = json.loads(call)
    lists = {"read": read, "written": written, "int": integers, "float": floats, "": _objects}
    arguments = {name: lists[kind][index] for name, kind, index in places}
    versions = [None if x.is_inference() else x._version for x in read]
    with torch.no_grad():
        _kernel_of(_objects[function])(**arguments)
    if versions != [None if x.is_inference() else x._version for x in read]:
        raise InputError("the kernel wrote a tensor that it only read when its graph was compiled")


torch.library.impl("ckc::kernel", ("cpu", "cuda"), _run)
torch.library.register_fake("ckc::kernel", lambda *_: None)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _remember(x: object, guarded: object = None) -> int:
    _objects[id(x)] = x
    return id(x)


def _written(kernel: KernelFunction, arguments: Mapping[str, Any]) -> set[str]:
    """Traces the kernel for the sizes of the call that is being compiled."""

    def hinted(x: Any) -> Any:
        if isinstance(x, torch.Tensor):
            return hinted_layout(x)
        return hint(x) if isinstance(x, torch.SymInt) else x

    traced = kernel._trace(*kernel._sort((), {name: hinted(x) for name, x in arguments.items()}))
    return {each.name for each in traced.parameters if each.written}


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call(function: int, names: Sequence[Any], values: Sequence[Any], are_objects: Any) -> None:
    """Dynamo does not look inside this. AOTAutograd runs it on fake tensors."""
    kernel = _kernel_of(_objects[function])
    given = [
        _objects[x] if is_object else x for x, is_object in zip(values, are_objects, strict=True)
    ]
    given = [float(x) if isinstance(x, torch.SymFloat) else x for x in given]
    count = names.count(None)
    bound = kernel._signature.bind(
        *given[:count], **dict(zip(names[count:], given[count:], strict=True))
    )
    bound.apply_defaults()
    written = _written(kernel, bound.arguments)
    lists: dict[str, list[Any]] = {"read": [], "written": [], "int": [], "float": []}
    places = []
    for name, x in bound.arguments.items():
        if isinstance(x, torch.Tensor):
            if x.requires_grad and torch.is_grad_enabled():
                raise InputError(f"'{name}' requires a gradient, which a kernel does not have")
            kind = "written" if name in written else "read"
        else:
            kind = {int: "int", torch.SymInt: "int", float: "float"}.get(type(x), "")
        places.append((name, kind, len(lists[kind]) if kind else _remember(x)))
        lists.get(kind, []).append(x)
    torch.ops.ckc.kernel(json.dumps([function, places]), *lists.values())


def _closure_of(x: Any) -> Any:
    """Dynamo guards a function by its code alone. Reading its identity makes it guard on that."""
    if not isinstance(x, types.FunctionType) or not x.__closure__ or x.__module__ == "ckc.tile":
        return None
    if not _GUARDS_IDENTITY:
        torch._dynamo.graph_break(
            msg="before PyTorch 2.16, a kernel's argument cannot be a closure"
        )
    return id(x)


def record(kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Dynamo traces this in place of the kernel's call."""
    values = [*args, *kwargs.values()]
    are_objects = [not isinstance(x, (torch.Tensor, int, float)) for x in values]
    held = [
        _remember(x, _closure_of(x)) if is_object else x
        for x, is_object in zip(values, are_objects, strict=True)
    ]
    function = _remember(kernel._function, kernel._identity)
    _call(function, [None] * len(args) + [*kwargs], held, are_objects)
