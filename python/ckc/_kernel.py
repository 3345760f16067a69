"""The `@ckc.kernel` decorator."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from ckc._arrays import FULL_ALIGNMENT, Layout, ScalarSpec, TensorSpec, layout_of
from ckc._compiled import Unit
from ckc._dispatch import Plan, dispatch
from ckc._errors import ArgumentTypeError, InputError
from ckc._rewrite import Retrace, traceable
from ckc._trace import Declaration, Op, Parameter, Record, Trace, is_tracing
from ckc._types import resolve
from ckc._values import INT_MAX, Value, parameter_type, signed
from ckc._views import OpenView, Size, View, view_of

_STAND_INS = TensorSpec, ScalarSpec, Layout


class _Traced(NamedTuple):
    record: Record
    parameters: list[Parameter]
    #: This call's values of the parameters that pass sizes, strides and integer arguments.
    sizes: dict[str, int]


class KernelFunction:
    """A function that is traced into a program for the arguments that it is called with."""

    def __init__(self, function: Callable[..., None]) -> None:
        if not isinstance(function, FunctionType):
            raise ArgumentTypeError("@ckc.kernel goes on a function")
        functools.update_wrapper(self, function)
        self._function = function
        #: What Dynamo guards on, to tell kernels with the same code apart.
        self._identity = str(id(function))
        self._signature = inspect.signature(function)
        self._names = tuple(self._signature.parameters)
        for parameter in self._signature.parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ArgumentTypeError(f"a kernel's parameters need names, unlike '{parameter}'")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the kernel. Called from another kernel, it is inlined."""
        torch = sys.modules.get("torch")
        if hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling():  # type: ignore[union-attr]
            from ckc._torch import kernels

            return kernels.record(self, args, kwargs)
        if is_tracing():
            return traceable(self._function)(*args, **kwargs)
        arguments, constants = self._sort(args, kwargs)
        traced = self._trace(arguments, constants, fixes_sizes=False)

        def plan(*_: object) -> Plan:
            unit = self._build(traced, "")
            if os.environ.get("CKC_TUNING"):
                # A tuning file knows a kernel by its sizes, as `ckc.compile` gives it.
                unit = replace(unit, tuned_as=self._trace(arguments, constants).record.to_ir())
            return unit.plan()._replace(sizes=traced.sizes)

        dispatch(traced.record, arguments | traced.sizes, plan)
        return None

    def _sort(self, args: Any, kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Splits the arguments into the arrays and floats, and the rest."""
        given = dict(zip(self._names, args, strict=False))
        if kwargs or not len(args) == len(self._names) == self._function.__code__.co_argcount:
            bound = self._signature.bind(*args, **kwargs)
            bound.apply_defaults()
            given = bound.arguments
        arguments, constants = {}, {}
        for name, value in given.items():
            if isinstance(value, float | np.floating):
                arguments[name] = float(value)
            elif isinstance(value, _STAND_INS) or hasattr(type(value), "__dlpack__"):
                arguments[name] = value
            else:
                constants[name] = value
        return arguments, constants

    def _trace(
        self, arguments: Mapping[str, Any], constants: Mapping[str, Any], fixes_sizes: bool = True
    ) -> _Traced:
        returned: dict[object, tuple[str, Any]] = {}
        while True:
            with contextlib.suppress(Retrace), Trace(self._function.__code__.co_name) as trace:
                trace.returned = returned
                return self._run(trace, arguments, constants, fixes_sizes)

    def _run(
        self,
        trace: Trace,
        arguments: Mapping[str, Any],
        constants: Mapping[str, Any],
        fixes_sizes: bool,
    ) -> _Traced:
        values: dict[str, Any] = dict(constants)
        named_sizes: dict[str, Value] = {}
        views: list[OpenView] = []
        for name, argument in arguments.items():
            if type(argument) is float or isinstance(argument, ScalarSpec):
                dtype = resolve(argument.dtype) if isinstance(argument, ScalarSpec) else "f32"
                if dtype not in ("i32", "i64", "f32"):
                    raise ArgumentTypeError(f"'{name}' is {dtype}, but must be i32, i64 or f32")
                values[name] = Value(trace.declare(Parameter(name, dtype), dtype), dtype)
            elif isinstance(argument, TensorSpec):
                values[name] = _view_of_spec(trace, name, argument, named_sizes)
            else:
                layout = layout_of(name, argument)
                array = Parameter(name, "ptr", *layout)
                if fixes_sizes:
                    values[name] = view_of(array, layout.shape, layout.strides)
                else:
                    views.append(OpenView(array, layout))
                    values[name] = views[-1].view
        if not fixes_sizes:
            values |= {n: trace.sizes.argument(x) for n, x in constants.items() if type(x) is int}

        function, code = traceable(self._function), self._function.__code__
        try:
            result = trace.run_user_code(function, **values)
        except NameError as error:
            is_unset = isinstance(error, UnboundLocalError) or "free variable" in str(error)
            if function is self._function or not is_unset:
                raise
            raise _explain_unset(error) from None
        sizes = _declare_sizes(trace, views)
        record = trace.finish()
        if result is not None or not any(each.written for each in trace.parameters):
            # An invalid op is the likelier mistake, so let the verifier report that first.
            record.to_ir()
            place = f"{code.co_filename}:{code.co_firstlineno}"
            raise InputError(f"{place}: a kernel must store to an argument, and returns nothing")
        return _Traced(record, trace.parameters, sizes)

    def _build(self, traced: _Traced, schedule: str) -> Unit:
        name = self._function.__code__.co_name
        return Unit(traced.record.to_ir(), name, schedule, traced.parameters)


def _explain_unset(error: NameError) -> InputError:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return InputError(
        f"{frame.f_code.co_filename}:{line}: {error}. After an `if` on a traced value, a variable "
        "has a value only if both sides leave it a number or a tile, or the same object"
    )


def _declare_sizes(trace: Trace, views: Sequence[OpenView]) -> dict[str, int]:
    """Starts the function with its views. Returns the run-time integers that are not pinned."""
    view_ops = [view.op() for view in views]
    taken = {parameter.name for parameter in trace.parameters}
    names = (name for n in itertools.count() if (name := f"size_{n}") not in taken)
    sizes: dict[str, int] = {}
    constants: list[Op] = []
    for value, (number, ssa) in trace.sizes.used.items():
        type, bits = parameter_type(value), signed(value, 64)
        in_views = any(ssa in op[1] for op in view_ops)
        if trace.sizes.is_pinned(number) and not in_views:
            attributes = (("value", f"{bits} : {type}"),)
            constants.append(("arith.constant", (), ssa, (type,), attributes, (), None))
            continue
        name = next(names)
        sizes[name] = bits
        trace.parameters.append(Parameter(name, "i64" if type == "i64" else "i32"))
        multiple = trace.sizes.multiples.get(value, 1) if type == "index" else 1
        trace.declarations.append(Declaration(ssa, name, type, multiple * (multiple > 1)))
    trace.scopes[0].ops[:0] = constants + view_ops
    return sizes


def _view_of_spec(trace: Trace, name: str, spec: TensorSpec, known: dict[str, Value]) -> View:
    shape = tuple(spec.shape)
    for size in shape:
        if isinstance(size, str) and size not in known:
            number = trace.declare(Parameter(size, "i32"), "index")
            known[size] = Value(number, "index", (), (0, INT_MAX))
    strides = tuple(" * ".join(map(str, shape[i + 1 :])) or "1" for i in range(len(shape)))
    array = Parameter(name, "ptr", resolve(spec.dtype), shape, strides, FULL_ALIGNMENT)
    sizes: list[Size] = [known[size] if isinstance(size, str) else size for size in shape]
    return view_of(array, sizes, None)


def kernel(function: Callable[..., None]) -> KernelFunction:
    """Makes a function, written with `ckc.tile`, a kernel.

    It is traced at every call, and compiled whenever the trace is new. An array arrives as a view,
    and a float as a traced scalar. Sizes and integers are Python's, but reach the kernel at run
    time where they can. Any other argument is compiled in.
    """
    return KernelFunction(function)
