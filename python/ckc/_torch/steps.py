"""Translates ATen's elementwise ops to the `Steps` of a fusion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ckc._torch.calls import TYPES
from ckc._torch.nodes import name_of, value_of
from ckc._types import resolve

#: The ops that are the function of `ckc.tile` with the same name, each with its operand count.
_PLAIN = dict.fromkeys(["exp", "exp2", "log", "log2", "sqrt", "rsqrt", "tanh", "erf"], 1)
_PLAIN |= dict.fromkeys(["sin", "cos", "floor", "ceil", "trunc", "neg", "abs"], 1)
_PLAIN |= dict.fromkeys(["relu", "sigmoid", "silu", "logical_not", "bitwise_not"], 1)
_PLAIN |= dict.fromkeys(["mul", "maximum", "minimum", "remainder", "floor_divide", "pow"], 2)
_PLAIN |= dict.fromkeys(["eq", "ne", "lt", "le", "gt", "ge"], 2)
_PLAIN |= {f"{kind}_{op}": 2 for kind in ("logical", "bitwise") for op in ("and", "or", "xor")}
_PLAIN["where"] = 3
#: The ops that take several steps, or other operands.
_CLAMPS = ("clamp", "clamp_min", "clamp_max", "hardtanh")
_COMPOSED = ("add", "sub", "rsub", "div", "reciprocal", *_CLAMPS)
#: The ops that at most change the type.
_CASTS = ("convert_element_type", "_to_copy", "clone", "alias", "detach")
#: The ops that fill a tensor with a number, each with the number's position among the arguments.
_FILLS = {"scalar_tensor": 0, "full": 1, "full_like": 1, "new_full": 2}
_INTEGERS = (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64)
#: The types of the tensors that a fusion can read.
READABLE = (*TYPES, *_INTEGERS, torch.bool)


class UnsupportedError(Exception):
    """A fusion cannot compute a node."""


def is_elementwise(node: Any) -> bool:
    """Whether a node's op is among those that have steps."""
    return name_of(node) in (*_PLAIN, *_COMPOSED, *_CASTS, "gelu")


def constant_of(node: Any) -> Any:
    """The number that fills a node's result, or None."""
    name = name_of(node)
    number = node.args[_FILLS[name]] if name in _FILLS else None
    number = {"new_ones": 1, "ones_like": 1, "new_zeros": 0, "zeros_like": 0}.get(name, number)
    if not isinstance(number, int | float):
        return None
    dtype = value_of(node).dtype
    if dtype not in TYPES:
        return bool(number) if dtype == torch.bool else int(number) if dtype in _INTEGERS else None
    with _disable_current_modes():
        return torch.tensor(number, dtype=torch.float64).to(dtype).item()


@dataclass
class StepList:
    #: A cast to a float type that is narrower than this one rounds. As in Inductor's kernels, the
    #: others change nothing, and values stay in `f32`.
    precision: Any
    steps: list[list[Any]] = field(default_factory=list)

    def add(self, name: str, *operands: Any) -> str:
        step = [name, *operands]
        if step not in self.steps:
            self.steps.append(step)
        return f"s{self.steps.index(step)}"

    def ending_in(self, result: Any) -> list[list[Any]]:
        """The steps, of which the last gives `result`."""
        last = f"s{len(self.steps) - 1}" if self.steps else "acc"
        return list(self.steps) if result == last else [*self.steps, ["positive", result]]

    def translate(self, node: Any, operand: Callable[[Any], Any]) -> Any:
        """Adds a node's steps. `operand` gives the step or the input for another node."""
        result, name, options = value_of(node), name_of(node), dict(node.kwargs)
        if not isinstance(result, torch.Tensor) or result.dtype not in READABLE:
            raise UnsupportedError
        if name in _CASTS:
            return self._cast(operand(node.args[0]), value_of(node.args[0]), result)
        if name == "gelu":
            is_tanh = options.get("approximate") == "tanh"
            return self.add("gelu_tanh" if is_tanh else "gelu", operand(node.args[0]))

        if name not in (*_PLAIN, *_COMPOSED):
            raise UnsupportedError

        def translated(x: Any) -> Any:
            if isinstance(x, torch.fx.Node) and isinstance(value_of(x), torch.Tensor):
                return operand(x)
            if x is not None and not isinstance(x, int | float):
                raise UnsupportedError
            return float(x) if type(x) is int and result.dtype in TYPES else x

        # PyTorch's arithmetic on bools and narrow integers wraps, and a fusion's does not.
        is_logic = name.startswith(("logical", "bitwise")) or name == "where"
        is_comparison = name in ("eq", "ne", "lt", "le", "gt", "ge")
        if result.dtype.itemsize < 4 and not (result.dtype in TYPES or is_logic or is_comparison):
            raise UnsupportedError
        rounding = options.pop("rounding_mode", None)
        options = {key: translated(x) for key, x in options.items()}
        args = [*map(translated, node.args)]
        # A fusion's coordinates have 32 bits, and PyTorch's have 64.
        is_large = any(type(x) is int and abs(x) >= 2**24 for x in args)
        if result.dtype in _INTEGERS and (name in ("mul", "pow") or is_large or options):
            args = [self.add("astype", x, "i64") if isinstance(x, str) else x for x in args]
        return self._arithmetic(name, args, options, rounding)

    def _arithmetic(self, name: str, args: list[Any], options: Any, rounding: Any) -> Any:
        if _PLAIN.get(name) == len(args) and not options:
            return self.add(name, *args)
        if name in ("add", "sub", "rsub"):
            x, y = args[1::-1] if name == "rsub" else args[:2]
            alpha = options.get("alpha", args[2] if len(args) > 2 else 1)
            y = y if alpha == 1 else self.add("mul", y, alpha)
            return self.add(name.removeprefix("r"), x, y)
        if name == "div" and rounding != "trunc":
            return self.add("floor_divide" if rounding else "div", *args)
        if name == "reciprocal":
            inner = self.steps[int(args[0][1:])] if str(args[0])[0] == "s" else [None]
            return (
                self.add("rsqrt", inner[1]) if inner[0] == "sqrt" else self.add("div", 1.0, *args)
            )
        if name in _CLAMPS:
            x, *bounds = args
            bounds = [None, *bounds] if name == "clamp_max" else bounds
            defaults = (
                [-1.0, 1.0] if name == "hardtanh" else [options.get("min"), options.get("max")]
            )
            return self.add("clamp", x, *bounds, *defaults[len(bounds) :])
        raise UnsupportedError

    def _cast(self, x: Any, source: Any, result: Any) -> Any:
        if source.device != result.device or (source.dtype in TYPES and result.dtype in _INTEGERS):
            raise UnsupportedError
        if source.dtype == result.dtype:
            return x
        if result.dtype in _INTEGERS:
            # A fusion's conversions saturate, so only those that widen agree with PyTorch's.
            if result.dtype.itemsize < max(source.dtype.itemsize, 4):
                raise UnsupportedError
            return self.add("astype", x, "i32") if source.dtype == torch.bool else x
        if source.dtype in TYPES and result.dtype in (torch.float32, self.precision):
            return x
        return self.add("astype", x, resolve(result.dtype))
