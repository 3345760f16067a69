"""Traces an operator's epilogue or `score_mod`, separately from the operator itself.

A user's function is traced at every call. The operator is traced only when that fusion is new.
"""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from types import FunctionType
from typing import Any, NamedTuple

from ckc import _first_spelling, tile
from ckc._attention_operands import score_extents
from ckc._errors import ArgumentTypeError, InputError
from ckc._operands import Arguments
from ckc._trace import Declaration, Fusion, Op, Parameter, Trace, current, emit
from ckc._types import as_stored, is_float, resolve
from ckc._values import FUNCTIONS, INT_MAX, INT_MIN, Operand, Value, apply, convert, spell, unify
from ckc._views import view_of

#: A fusion numbers its values from here, so that they differ from those of its function.
_FIRST_VALUE = 1 << 29

#: The functions that an epilogue may name.
_ACTIVATIONS = {name: FUNCTIONS[name] for name in ("relu", "gelu", "silu", "sigmoid", "tanh")}
_ACTIVATIONS["gelu_tanh"] = lambda x: tile.gelu(x, "tanh")


class Int64(int):
    """A number that was passed as one of NumPy's 64-bit integers."""


class Steps(NamedTuple):
    """A fusion as a JSON list of steps, such as `[["add", "acc", "x0"]]`.

    A step is a function's name and its operands: numbers, `acc`, the inputs `x0`, `x1`, ..., and
    the results `s0`, `s1`, ... of earlier steps. The last step gives the result. The text is all
    that it depends on, so it need not be traced at every call.

    As a `score_mod`, it also has the coordinates `b`, `h`, `i` and `j`. The step `index` reads a
    table, and `astype` converts to the type that its second operand names.
    """

    text: str

    def __call__(
        self, acc: Value, b: Any = None, h: Any = None, i: Any = None, j: Any = None, **values: Any
    ) -> Any:
        result = acc
        values |= {"acc": acc, "b": b, "h": h, "i": i, "j": j}
        for index, (name, *operands) in enumerate(json.loads(self.text)):
            if name == "astype":
                result = convert(values.get(operands[0], operands[0]), operands[1])
            else:
                function = _read if name == "index" else _ACTIVATIONS.get(name) or FUNCTIONS[name]
                result = function(*(values[x] if isinstance(x, str) else x for x in operands))
            values[f"s{index}"] = result
        return result


class TracedOnce:
    """A `score_mod` whose gradient must see the variables that it reads as the forward call did."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._fusions: dict[tuple[object, ...], Fusion | None] = {}

    def fusion(self, arguments: Arguments) -> Fusion | None:
        # A fusion holds its tables' layouts, which a hook on saved tensors may change.
        key = _first_spelling.is_in_use.get(), *map(arguments.array, arguments.tables)
        if key not in self._fusions:
            self._fusions[key] = score(arguments, self._function)
        return self._fusions[key]


def _read(table: Any, *indices: Any) -> Any:
    """As in PyTorch, a negative index counts from the end."""
    pairs = zip(indices, table.shape, strict=True)
    return table[tuple(tile.where(index < 0, index + size, index) for index, size in pairs)]


def _declare_numbers(trace: Trace, numbers: Mapping[str, float]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, number in numbers.items():
        if type(number) is float or _first_spelling.is_in_use.get():
            named[name] = Value(trace.declare(Parameter(name, "f32"), "f32"), "f32")
        elif INT_MIN <= number <= INT_MAX:
            named[name] = Value(trace.declare(Parameter(name, "i32"), "i32"), "i32")
            named[name]._known = int(number)
            named[name]._is_wide = type(number) is Int64
        else:
            named[name] = int(number)
    return named


def _pass_as_float(fusion: Fusion, integer: Declaration) -> Fusion:
    """Makes an integer parameter `f32` if the region only converts it to that.

    So `alpha=2` and `alpha=0.5` give one program, and a kernel compiled with either takes both.
    """
    uses = [op for op in fusion.block.ops if integer.number in op[1]]
    if any(op[0] != "arith.sitofp" for op in uses):
        return fusion
    converted = {op[2] for op in uses}
    ops: list[Op] = [
        (op[0], tuple(integer.number if x in converted else x for x in op[1]), *op[2:])
        for op in fusion.block.ops
        if op not in uses
    ]
    real = integer._replace(type="f32")
    declarations = tuple(real if each == integer else each for each in fusion.declarations)
    return fusion._replace(declarations=declarations, block=fusion.block._replace(ops=tuple(ops)))


def _trace(
    dtype: str,
    arguments: Arguments,
    body: Callable[[Value, dict[str, Any]], Operand],
    widest: str = "f32",
) -> Fusion:
    """`body` gets the accumulator or the score, and the fused arguments by name.

    A fusion yields an `f32` or an `i32`. A result of another integer type becomes `widest`.
    """
    arrays = {name: layout.dtype for name, layout in arguments.fused.items()}
    with Trace("fusion", _FIRST_VALUE) as trace:
        trace.is_ahead_of_time = arguments.is_ahead_of_time
        named = _declare_numbers(trace, arguments.numbers)
        tables = tuple((name, arguments.array(name)) for name in arguments.tables)
        for name, layout in tables:
            named[name] = view_of(Parameter(name, "ptr", *layout), layout.shape, layout.strides)
        types = [as_stored(each) for each in arrays.values()]
        first, *rest = trace.open("fusion", [spell(each) for each in (dtype, *types)])
        scope = trace.scopes[-1]
        for name, element in zip(arrays, map(Value, rest, types), strict=True):
            named[name] = element != 0 if arrays[name] == "bool" else element
        for name, number in arguments.numbers.items():
            if type(number) is bool and named[name].dtype == "i32":
                named[name] = named[name] != 0
                named[name]._known = number
        result = body(Value(first, dtype), named)
        if not isinstance(result, Value | Real):
            raise ArgumentTypeError(f"a fusion must return a number, not a {type(result).__name__}")
        (result,) = unify(result, least="i32")
        emit("ck.yield", [result if result.dtype in ("i32", "f32") else convert(result, widest)])
        block = trace.close(scope)
        fusion = Fusion(tuple(trace.declarations), block, tuple(trace.scopes[0].ops), tables)
    for declaration in fusion.declarations:
        if declaration.type == "i32":
            fusion = _pass_as_float(fusion, declaration)
    return fusion


def parameter_names(function: Callable[..., Any]) -> Sequence[str]:
    """The names of a function's parameters, in order. `**` stands for any name."""
    if type(function) is FunctionType and not function.__dict__:
        # This runs at every call, and is many times quicker than `inspect.signature`.
        args, rest, keywords = inspect.getargs(function.__code__)
        if rest:
            args.insert(function.__code__.co_argcount, rest)
        return [*args, "**"] if keywords else args
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return ["**" if each.kind is each.VAR_KEYWORD else each.name for each in parameters]


def check_all_used(named: Mapping[str, Value], function: str, wanted: Sequence[str]) -> None:
    if named and "**" not in wanted and (unused := named.keys() - set(wanted)):
        raise ArgumentTypeError(
            f"'{min(unused)}' is neither an option nor a parameter of {function}"
        )


def epilogue(arguments: Arguments, function: Any) -> Fusion | None:
    """Traces the epilogue of a product, and the addition of its bias."""
    accumulator = "i32" if arguments.multiplied_type() == "i8" else "f32"
    stored = arguments.out_dtype or ("out" in arguments.layouts and arguments.array("out").dtype)
    stores_floats = accumulator == "f32" or is_float(resolve(stored or accumulator, "out_dtype"))
    if function is None and not (arguments.fused or arguments.numbers or arguments.tables):
        return None
    if isinstance(function, str) and function in _ACTIVATIONS:
        function = _ACTIVATIONS[function]
    elif function is not None and not callable(function):
        known = ", ".join(_ACTIVATIONS)
        raise InputError(f"the epilogue is {function!r}, but must be a function or one of {known}")

    def body(acc: Value, named: dict[str, Any]) -> Any:
        wanted = parameter_names(function)[1:] if named and function is not None else []
        if "bias" in named and "bias" not in wanted:
            acc = acc + named.pop("bias")
        check_all_used(named, "the epilogue", wanted)
        result = acc if function is None else current().run_user_code(function, acc, **named)
        is_integer = not stores_floats and isinstance(result, Value) and result._whole
        return convert(result, "i32") if is_integer else result

    return _trace(accumulator, arguments, body, "f32" if stores_floats else "i32")


def score(arguments: Arguments, function: Any) -> Fusion | None:
    """Traces attention's `score_mod` and `attn_mask`."""
    extents = score_extents(arguments)
    if type(function) is TracedOnce:
        return function.fusion(arguments)
    if function is None and not (arguments.fused or arguments.numbers or arguments.tables):
        return None
    if function is not None and not callable(function):
        raise ArgumentTypeError(f"score_mod must be a function, not a {type(function).__name__}")

    def coordinate(axis: int, extent: int) -> Value:
        bounds = 0, max(extent - 1, 0) if isinstance(extent, int) else INT_MAX - 1
        return apply("ck.coordinate", "i32", axes=(), bounds=bounds, axis=str(axis))

    def body(score: Value, named: dict[str, Any]) -> Any:
        mask = named.pop("attn_mask", None)
        wanted = parameter_names(function)[5:] if named and function is not None else []
        check_all_used(named, "score_mod", wanted)
        if function is not None:
            at = [coordinate(*each) for each in enumerate(extents)]
            score = convert(current().run_user_code(function, score, *at, **named), "f32")
        if mask is None:
            return score
        is_flag = isinstance(mask, Value) and mask.dtype == "bool"
        return tile.where(mask, score, -math.inf) if is_flag else score + mask

    return _trace("f32", arguments, body)
