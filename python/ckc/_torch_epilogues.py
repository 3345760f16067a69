"""A product's epilogue in PyTorch's operators, for autograd to differentiate.

A user's function is written for traced values, and cannot be called on tensors. So it is traced as
for the kernel, and each op of that trace is then run as the PyTorch operator of the same meaning.
"""

from __future__ import annotations

import functools
import operator
import struct
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch
from torch.nn import functional

from ckc import _fusions
from ckc._arrays import Layout
from ckc._errors import InputError
from ckc._operands import Arguments
from ckc._trace import Op
from ckc._types import resolve

#: Takes the accumulators and then the fused tensors, which broadcast to them.
TorchEpilogue: TypeAlias = Callable[..., Any]

ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "relu": torch.relu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}

_TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
_TYPES |= {"i1": torch.bool, "i32": torch.int32, "i64": torch.int64}
_CONVERSIONS = ("extf", "truncf", "sitofp", "extsi", "extui")
#: Just below where `exp` overflows in `f32`.
_LARGEST_EXPONENT = 88.7

#: The ops of MLIR's `arith` and `math`, without the dialect, and with a comparison's predicate.
_OPS: dict[str, Callable[..., Any]] = {
    name: getattr(torch, name)
    for name in (
        *("exp2", "log", "log2", "sqrt", "rsqrt", "tanh", "erf", "sin", "cos"),
        *("floor", "ceil", "trunc", "copysign"),
    )
} | {
    name: function
    for names, function in {
        ("addf", "addi"): operator.add,
        ("subf", "subi"): operator.sub,
        ("mulf", "muli"): operator.mul,
        ("divf",): operator.truediv,
        ("remf",): torch.fmod,
        ("negf",): operator.neg,
        ("absf",): torch.abs,
        ("powf",): torch.pow,
        ("roundeven",): torch.round,
        # An infinity inside a sigmoid would make NaN of a gradient that is zero.
        ("exp",): lambda x: x.clamp(max=_LARGEST_EXPONENT).exp(),
        # A tie goes to the second operand, so that `relu` has PyTorch's gradient at zero.
        ("maximumf", "maxsi"): lambda x, y: torch.where(x <= y, y, x),
        ("minimumf", "minsi"): lambda x, y: torch.where(x >= y, y, x),
        ("select",): torch.where,
        ("andi",): operator.and_,
        ("ori",): operator.or_,
        ("xori",): operator.xor,
        ("cmpf 1", "cmpi 0"): operator.eq,
        ("cmpf 13", "cmpi 1"): operator.ne,
        ("cmpf 4", "cmpi 2"): operator.lt,
        ("cmpf 5", "cmpi 3"): operator.le,
        ("cmpf 2", "cmpi 4"): operator.gt,
        ("cmpf 3", "cmpi 5"): operator.ge,
    }.items()
    for name in names
}


def _constant(number: float, type: str, device: Any) -> Any:
    return torch.full((), number, dtype=_TYPES[type], device=device)


def _translate(op: Op, device: Any) -> Callable[..., Any]:
    """A function of the op's operands."""
    name, _, _, types, pairs, _, line = op
    short, attributes = name.partition(".")[2], dict(pairs)
    if types and types[0] in _TYPES:
        if short == "constant":
            text = attributes["value"].split()[0]
            is_float = text.startswith("0x")
            number = struct.unpack(">f", bytes.fromhex(text[2:]))[0] if is_float else int(text)
            return functools.partial(_constant, number, types[0], device)
        if short in _CONVERSIONS:
            return operator.methodcaller("to", _TYPES[types[0]])
        if function := _OPS.get(f"{short} {attributes.get('predicate', '')}".strip()):
            return function
    raise InputError(
        (f"{line[0]}:{line[1]}: " if line else "")
        + f"a gradient is needed, but this part of the epilogue ({name}) has none. "
        "Do it in PyTorch after the call, or call under torch.no_grad()"
    )


def translate(function: Any, operand: Any, fused: Mapping[str, Any]) -> TorchEpilogue:
    """`function` is an operator's `epilogue`, and `operand` one of those that it multiplies.

    `fused` has the bias and the other keywords. The result keeps the numbers among them, and takes
    the tensors in that order. It is unaffected by later changes to what `function` reads.
    """
    tensors = {name: x for name, x in fused.items() if isinstance(x, torch.Tensor)}
    numbers = {name: x for name, x in fused.items() if name not in tensors}
    if isinstance(function, str) and function in ACTIVATIONS:
        activation, bias = ACTIVATIONS[function], numbers.get("bias", 0.0)
        return lambda acc, bias=bias: activation(acc.float() + bias)

    # A fusion depends only on the tensors' types.
    pairs = {"out": operand, **tensors}.items()
    layouts = {name: Layout(resolve(x.dtype), (), ()) for name, x in pairs}
    fusion = _fusions.epilogue(Arguments(["out"], layouts, numbers, "f32", False), function)
    assert fusion
    *ops, (_, (result,), *_) = fusion.block.ops
    device = operand.device
    steps = [(_translate(op, device), op[1], op[2]) for op in ops]

    def run(*arguments: Any) -> Any:
        values = dict(enumerate(arguments, fusion.block.first))
        for number, name, type, _ in fusion.declarations:
            values[number] = _constant(numbers[name], type, device)
        for step, operands, number in steps:
            values[number] = step(*(values[each] for each in operands))
        return values[result]

    return run
