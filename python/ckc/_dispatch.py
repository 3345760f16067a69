"""From arrays to a launch. A call that has been seen before costs one look-up."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from ckc import _devices, _native
from ckc._arrays import (
    NUMPY,
    TORCH_HOST,
    Facts,
    Layout,
    allocator,
    inspect,
    layout_from,
    tensor_maker,
)
from ckc._devices import Device
from ckc._errors import DeviceError, InputError
from ckc._trace import Parameter

_MAX_CALLS = 4096


class Plan(NamedTuple):
    """A program, with everything fixed but its addresses and floats."""

    #: The outputs among them that the caller did not pass are allocated, and returned.
    parameters: Sequence[Parameter]
    sizes: Mapping[str, int]
    load: Callable[[Device], _native.Executable]
    #: The target that the program is already compiled for.
    target: str | None = None
    #: For a program with open sizes: makes the plan to use if it refuses these.
    fixed: Callable[[], Plan] | None = None


class Call:
    """A program, ready to run on arrays that have certain facts."""

    def __init__(self, plan: Plan, facts: Mapping[str, Facts], place: int) -> None:
        self.place = place
        self.names = [parameter.name for parameter in plan.parameters]
        self.sizes = plan.sizes
        written = {p.name: p.layout(plan.sizes) for p in plan.parameters if p.written}
        self.results = {name: x for name, x in written.items() if name not in facts}
        self.outputs = [(name, allocator(x, self.place)) for name, x in self.results.items()]
        #: The arguments that are written, and that autograd may have saved.
        self.mutated = [name for name in written if name in facts and facts[name].place != NUMPY]
        self.launcher = None
        self.workspace_bytes = 0
        if not all(layout.is_empty for layout in written.values()):
            self.launcher = _launcher(plan, self.place)
            self.workspace_bytes = self.launcher.workspace_bytes()
        for name in facts.keys() & written:
            if not facts[name].writeable:
                raise InputError(
                    f"'{name}' is written, but is read-only or misaligned; pass a copy"
                )

    def run(self, values: dict[str, Any]) -> list[Any]:
        results = []
        for name, allocate in self.outputs:
            array, values[name] = allocate()
            results.append(array)
        if self.launcher is None:
            return results
        ordered = [values[name] if name in values else self.sizes[name] for name in self.names]
        if self.place <= TORCH_HOST:
            self.launcher.run_on_host_memory(ordered)
            return results
        torch = sys.modules["torch"]
        # The workspace may be freed on return: PyTorch reuses it only for later work on the stream.
        workspace = None
        if self.workspace_bytes:
            workspace = torch.empty(self.workspace_bytes, dtype=torch.uint8, device=self.place)
        stream = torch._C._cuda_getCurrentRawStream(self.place)
        self.launcher.launch(ordered, 0 if workspace is None else workspace.data_ptr(), stream)
        return results

    def for_table(self, tensors: Sequence[str], floats: Mapping[str, Any]) -> _native.PreparedCall:
        """The same call for a `CallTable`, whose arguments hold the named tensors in this order."""
        numbers = {name: number for number, name in enumerate([*tensors, *self.results])}
        values = [0 if n in numbers else floats.get(n, self.sizes.get(n)) for n in self.names]
        pointers = [(index, numbers[n]) for index, n in enumerate(self.names) if n in numbers]
        makers = [tensor_maker(layout, self.place) for layout in self.results.values()]
        workspace = stream = None
        if self.place > TORCH_HOST:
            get_stream = sys.modules["torch"]._C._cuda_getCurrentRawStream
            stream = functools.partial(get_stream, self.place)
            if self.workspace_bytes:
                workspace = tensor_maker(Layout("u8", (self.workspace_bytes,), (1,)), self.place)
        return _native.PreparedCall(self.launcher, values, pointers, makers, workspace, stream)


class _Prepared(Exception):
    """Carries a call and its values out of an operator, in place of running it."""


_is_preparing: ContextVar[bool] = ContextVar("ckc.is_preparing", default=False)


def prepare(function: Callable[[], Any], tensors: Sequence[str]) -> Any:
    """Gives a `CallTable` what it wants for `function`, which calls one operator.

    That is a prepared call, or the function's result if a tensor has to be copied first.
    """
    token = _is_preparing.set(True)
    try:
        return function()
    except _Prepared as prepared:
        call, values = prepared.args
        return call.for_table(tensors, values)
    finally:
        _is_preparing.reset(token)


def device_at(place: int, target: str | None = None) -> Device:
    """Where arrays in this place run. `target` matters only to those on the host."""
    return _devices.torch_gpu(place) if place > TORCH_HOST else _devices.choose(target=target)


def _launcher(plan: Plan, place: int) -> _native.Launcher:
    device = device_at(place, plan.target)
    executable = plan.load(device)
    device._announce()
    values = [0.0 if p.type == "f32" else plan.sizes.get(p.name, 0) for p in plan.parameters]
    return _native.Launcher(executable, values)


def _common_place(facts: Mapping[str, Facts]) -> int:
    places = {name: max(each.place, TORCH_HOST) for name, each in facts.items()}
    if len(set(places.values())) > 1:
        found = (f"'{name}' on {'the CPU' if p < 0 else f'GPU {p}'}" for name, p in places.items())
        raise DeviceError(f"all arrays must be on one device, but found {', '.join(found)}")
    return max((each.place for each in facts.values()), default=NUMPY)


_calls: dict[Hashable, Call] = {}


def dispatch(
    key: Hashable | None,
    arguments: Mapping[str, Any],
    make_plan: Callable[[Mapping[str, Layout], int], Plan],
) -> list[Any]:
    """Runs a program on arrays and numbers, and returns the arrays that it allocated.

    `make_plan` gets the arrays' layouts and place. Its result is cached under those and `key`,
    which must cover all else that it depends on. A key of None turns the cache off.
    """
    described: list[Any] = [key, _devices.entered.get()]
    values = {}
    owners = {}
    for name, argument in arguments.items():
        if type(argument) in (float, int):
            values[name] = argument
            described.append((name, None))
        else:
            fields, values[name], owners[name] = inspect(name, argument)
            described.append((name, fields))
    whole_key = tuple(described)
    call = _calls.get(whole_key)
    if call is None:
        facts = {name: Facts(*fields) for name, fields in described[2:] if fields}
        layouts = {name: layout_from(name, each) for name, each in facts.items()}
        place = _common_place(facts)
        plan = make_plan(layouts, place)
        try:
            call = Call(plan, facts, place)
        except InputError:
            if plan.fixed is None:
                raise
            call = Call(plan.fixed(), facts, place)
        if len(_calls) >= _MAX_CALLS:
            _calls.clear()
        if key is not None:
            _calls[whole_key] = call
    if _is_preparing.get() and all(owners[name] is arguments[name] for name in owners):
        raise _Prepared(call, values)
    for name in call.mutated:
        sys.modules["torch"].autograd.graph.increment_version(owners[name])
    return call.run(values)
