"""Runs an operator over rows, such as a norm, on arrays of any strides."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, ParamSpec

from ckc._arrays import Layout, Shape, layout_of
from ckc._compiled import Schedule, Unit, spell_schedule
from ckc._dispatch import Plan, dispatch
from ckc._generalize import Layouts, choose_plan
from ckc._operands import Arguments, Merges
from ckc._operators import Array, frozen, is_compiling, unit_of
from ckc._problems import Flags, tensors_of
from ckc._trace import Handle, OperatorCall, Parameter, Trace


class Call(NamedTuple):
    """An operator's problem, and its arrays under the names that the operator has for them."""

    operator: str
    #: A flag that is None or False is left out.
    flags: Flags
    inputs: Mapping[str, Array]
    #: In the operator's order. Each may be any reshaping of its tensor, and is allocated unless it
    #: is among the inputs.
    outputs: Mapping[str, Layout]
    scalars: Mapping[str, float] = MappingProxyType({})


class Gradient(NamedTuple):
    #: The forward call's arrays that it needs, where that call has them.
    reads: Sequence[str]
    #: Takes those arrays, and the gradients of the forward call's results, by name.
    make_call: Callable[[Mapping[str, Array], Mapping[str, Array]], Call]


def _regroup(layout: Layout, sizes: Shape) -> tuple[Layout, Merges]:
    """Splits an array's axes until each of `sizes` is a run of them. Returns those runs."""
    if layout.is_empty:
        return Layout.packed(layout.dtype, sizes), [[axis] for axis in range(len(sizes))]
    merges: list[list[int]] = []
    axis = 0
    for size in sizes:
        first = axis
        if size == 1:
            layout, axis = layout.unsqueeze(axis), axis + 1
        while size > 1:
            if layout.shape[axis] > size:
                layout = layout.split(axis, size)
            size //= layout.shape[axis]
            axis += 1
        merges.append([*range(first, axis)])
    merges[-1] += range(axis, len(layout.shape))
    return layout, merges


def _trace(call: Call, flags: Flags, layouts: Mapping[str, Layout], schedule: str) -> Unit:
    arguments = Arguments((), layouts, {}, None, False)
    name = call.operator.replace("-", "_")
    # Arrays have PyTorch's order of axes, which is that of the default layout.
    in_order = {key: value for key, value in flags.items() if key != "layout"}
    with Trace(name) as trace:
        operands: dict[str, Handle] = {}
        for tensor, shape, file_axes in tensors_of(call.operator, in_order):
            result = call.outputs.get(tensor)
            flat = [axis for axes in file_axes for axis in axes]
            sizes = tuple(shape[axis] for axis in flat)
            layout, merges = _regroup(result or layouts[tensor], sizes or (1,))
            ordered = [merges[flat.index(axis)] for axis in sorted(flat)]
            view = arguments.view(tensor, layout, ordered or merges, result)
            operands[tensor] = view if flat else view.select(0, 0)
        for scalar in call.scalars:
            operands[scalar] = Handle(trace.declare(Parameter(scalar, "f32"), "f32"))
        ir = OperatorCall(call.operator, flags, operands, (), None).finish(trace)
    return Unit(ir, name, schedule, trace.parameters)


def run(call: Call, schedule: Schedule = None, may_open_sizes: bool = False) -> Any:
    """Returns the outputs by name, or the `Unit` while `ckc.compile` asks for that."""
    flags = {
        name: "" if value is True else value
        for name, value in call.flags.items()
        if value is not None and value is not False
    }
    inputs = {name: x for name, x in call.inputs.items() if x is not None}
    text = spell_schedule(schedule)
    if is_compiling.get():
        return _trace(call, flags, {name: layout_of(name, x) for name, x in inputs.items()}, text)
    key = call.operator, *flags.items(), *call.outputs.items(), text

    def plan(layouts: Layouts, place: int) -> Plan:
        family, again = _describe_caller(inputs) if may_open_sizes and not text else (None, None)
        steady = [(name, 0) for name in ("gamma", "running_mean") if name in layouts]

        def trace(found: Layouts) -> Unit:
            return (
                _trace(call, flags, found, text) if found is layouts or not again else again(found)
            )

        return choose_plan(family, layouts, place, steady, trace)

    made = iter(dispatch(key, {**inputs, **call.scalars}, plan))
    return {name: inputs[name] if name in inputs else next(made) for name in call.outputs}


_Arguments = ParamSpec("_Arguments")
#: The public function that is running, and its arguments.
_caller: contextvars.ContextVar[Any] = contextvars.ContextVar("ckc.row_operator", default=None)


def with_open_sizes(function: Callable[_Arguments, Array]) -> Callable[_Arguments, Array]:
    """Lets `run` call an operator again, with symbolic layouts in place of its arrays."""

    @functools.wraps(function)
    def remember(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Array:
        token = _caller.set((function, args, kwargs))
        try:
            return function(*args, **kwargs)
        finally:
            _caller.reset(token)

    return remember


def _describe_caller(inputs: Mapping[str, Array]) -> tuple[Any, Callable[[Layouts], Unit] | None]:
    """A key for the caller's options, and a function that traces it for other layouts."""
    names = {id(array): name for name, array in inputs.items()}
    if _caller.get() is None or len(names) < len(inputs):
        return None, None
    function, args, kwargs = _caller.get()

    def again(layouts: Layouts) -> Unit:
        def replaced(x: Any) -> Any:
            return layouts[names[id(x)]] if id(x) in names else x

        options = {name: replaced(x) for name, x in kwargs.items()}
        return unit_of(function, *map(replaced, args), **options)

    try:
        options = [names.get(id(x)) or frozen(x) for x in (*args, *kwargs.values())]
    except TypeError:
        return None, None
    return (function, *kwargs, *options), again
