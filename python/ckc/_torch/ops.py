"""`torch.ops.ckc.gemm`, `conv` and `attention`, with rules for shapes, autograd and autocast."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from operator import is_
from typing import Any, NamedTuple, NoReturn

import torch

import ckc
from ckc import _autocast, _devices, _dispatch, _native, _product_gradients
from ckc._arrays import has_tangent
from ckc._fusions import Steps
from ckc._operands import conv_output_order
from ckc._torch import attention


class _Product(NamedTuple):
    """Turns the arguments of `gemm` or `conv` into those of the Python operator of that name."""

    name: str
    operands: Sequence[str]

    def _sort(self, epilogue: str, inputs: Any, bias: Any, **others: Any) -> tuple[Any, ...]:
        """`epilogue` is an activation's name, or the text of `Steps`."""
        operands = [others.pop(name) for name in self.operands]
        fused = {"bias": bias} | {f"x{i}": x for i, x in enumerate(inputs or ())}
        if "pad_left" in others:
            ends = (
                per_axis(others.pop(f"pad_{end}"), operands[1].ndim - 2)
                for end in ("left", "right")
            )
            others["padding"] = tuple(zip(*ends, strict=True))
        function = Steps(epilogue) if epilogue.startswith("[") else epilogue or None
        return operands, fused, function, others

    def run(self, **arguments: Any) -> Any:
        operands, fused, function, geometry = self._sort(**arguments)
        return getattr(ckc, self.name)(*operands, epilogue=function, **geometry, **fused)

    def record(self, compute: Callable[[], Any], **arguments: Any) -> Any:
        return _product_gradients.run_and_record(compute, self.name, *self._sort(**arguments))


def _gemm_shape(a: Any, b: Any, **_: Any) -> Any:
    torch._check(a.shape[-1] == b.shape[-2:][0], lambda: f"cannot multiply {a.shape} by {b.shape}")
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return a.new_empty((*batch, *a.shape[-2:-1], *b.shape[1:][-1:]), dtype=_result_type(a))


def _result_type(operand: Any) -> Any:
    return torch.int32 if operand.dtype == torch.int8 else operand.dtype


def per_axis(value: Any, rank: int) -> list[int]:
    values = list(value) if isinstance(value, Sequence) else [value]
    return values * rank if len(values) == 1 else values


def _conv_shape(x: Any, w: Any, **others: Any) -> Any:
    rank = w.ndim - 2
    lists = [others[name] for name in ("stride", "pad_left", "pad_right", "dilation")]
    axes = zip(x.shape[-rank:], w.shape[2:], *(per_axis(each, rank) for each in lists), strict=True)
    pixels = [(n + left + right - d * (f - 1) - 1) // s + 1 for n, f, s, left, right, d in axes]
    shape = (*x.shape[: -rank - 1], w.shape[0], *pixels)
    order = conv_output_order(x.shape, x.stride(), rank)
    return torch.empty_permuted(shape, order, dtype=_result_type(x), device=x.device)


def _attention_shape(q: Any, k: Any, v: Any, **_: Any) -> Any:
    # These raise for shapes that do not broadcast, which `result_shape` does not check.
    torch.broadcast_shapes(*(x.shape[:-3] for x in (q, k, v)))
    torch.broadcast_shapes(k.shape[-3:-2], v.shape[-3:-2])
    return q.new_empty(attention.result_shape(q, k, v))


def _refuse_gradient(*_: Any) -> NoReturn:
    raise ckc.InputError(
        "torch.ops.ckc has no gradient in forward mode or in torch.func; "
        "use PyTorch's own operator there"
    )


def _record_attention(
    _: Callable[[], Any], q: Any, k: Any, v: Any, attn_mask: Any, **options: Any
) -> Any:
    """The gradient needs the LSE too, so a launch computes the result."""
    return attention.run({"q": q, "k": k, "v": v, "attn_mask": attn_mask}, options)["out"]


_LIBRARY = torch.library.Library("ckc", "FRAGMENT")
_PLAIN_TYPES = torch.Tensor, torch.nn.Parameter
#: The dispatch keys of a call on ordinary tensors, with no mode or transform in between.
_PLAIN_KEYS = functools.reduce(
    int.__or__,
    (
        torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, name)).raw_repr()
        for name in ("CPU", "CUDA", "AutogradCPU", "AutogradCUDA", "ADInplaceOrView")
    ),
)


def _call_table(prepare: Callable[..., Any], *state: Callable[[], Any]) -> _native.CallTable:
    """`state` gives what else the result of `prepare` depends on."""
    context = [
        *state,
        _devices.entered.get,
        torch.is_grad_enabled,
        functools.partial(getattr, torch.autograd.forward_ad, "_current_level"),
    ]
    if hasattr(torch._C, "_get_fp32_precision_getter"):
        context.append(functools.partial(torch._C._get_fp32_precision_getter, "cuda", "matmul"))
    return _native.CallTable(prepare, context, _PLAIN_TYPES, True)


def _tensors_in(args: Sequence[Any]) -> list[Any]:
    flat = [x for each in args for x in (each if isinstance(each, list) else [each])]
    return [x for x in flat if isinstance(x, torch.Tensor)]


def _tensor_names(parameters: Iterable[str], args: Sequence[Any]) -> list[str]:
    """The keywords under which CKC's operator gets a call's tensors."""
    names = []
    for name, x in zip(parameters, args, strict=False):
        if name == "inputs":
            names += [f"x{i}" for i in range(len(x or ()))]
        elif isinstance(x, torch.Tensor):
            names.append(name)
    return names


def _register_autocast(operator: Any, cast: Sequence[str], autograd: Callable[..., Any]) -> None:
    """`torch.library.register_autocast` casts to one fixed type, and not to autocast's own."""
    names = [each.name for each in operator._schema.arguments]

    def autocast(key: Any, keys: Any, *args: Any) -> Any:
        pairs = zip(names, args, strict=False)
        given = [_autocast.narrowed(x) if name in cast else x for name, x in pairs]
        rest = keys.remove(key)
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(key)):
            # A call that needs no cast can be prepared, as it can without autocast.
            if all(map(is_, given, args)) and not rest.raw_repr() & ~_PLAIN_KEYS:
                return autograd(rest, *args)
            return operator(*given)

    for device in "cpu", "cuda":
        key = f"Autocast{device.upper()}"
        kernel = functools.partial(autocast, getattr(torch._C.DispatchKey, key))
        table = _call_table(kernel, functools.partial(torch.get_autocast_dtype, device))
        _LIBRARY.impl(operator, table, key, with_keyset=True)


def _register(
    name: str,
    arguments: str,
    run: Callable[..., Any],
    shape: Callable[..., Any],
    record: Callable[..., Any],
    cast: Sequence[str],
) -> None:
    """Defines an operator. `run`, `shape` and `record` get all its arguments by name.

    `record` first gets a function that computes the result, and returns that result with its
    gradient. `cast` names the arguments that autocast narrows.
    """
    torch.library.define(f"ckc::{name}", f"({arguments}) -> Tensor")
    operator = getattr(torch.ops.ckc, name).default
    defaults = {each.name: each.default_value for each in operator._schema.arguments}

    def by_name(function: Callable[..., Any]) -> Callable[..., Any]:
        # PyTorch passes arguments by position, and leaves out trailing ones at their defaults.
        return lambda *args: function(**defaults | dict(zip(defaults, args, strict=False)))

    kernel = torch.no_grad()(by_name(run))

    def prepare(*args: Any) -> Any:
        if not all(type(x) in _PLAIN_TYPES for x in _tensors_in(args)):
            return kernel(*args)
        return _dispatch.prepare(lambda: kernel(*args), _tensor_names(defaults, args))

    # We do not use torch.library.register_autograd, which silently drops forward-mode tangents.
    def autograd(keys: Any, *args: Any) -> Any:
        def compute() -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return operator(*args)

        tensors = _tensors_in(args)
        if any(has_tangent(x) for x in tensors):
            _refuse_gradient()
        if not torch.is_grad_enabled() or not any(x.requires_grad for x in tensors):
            # Inside a dual level, the next call of this description might have a tangent.
            is_plain = torch.autograd.forward_ad._current_level < 0
            return prepare(*args) if is_plain and not keys.raw_repr() & ~_PLAIN_KEYS else compute()
        if torch._C._are_functorch_transforms_active():
            _refuse_gradient()
        return by_name(functools.partial(record, compute))(*args)

    # A prepared call is launched from the first kernel that it meets. That is autograd's, except
    # under autocast and in inference mode.
    _register_autocast(operator, cast, autograd)
    _LIBRARY.impl(name, _call_table(autograd), "Autograd", with_keyset=True)
    for device in "CPU", "CUDA":
        _LIBRARY.impl(name, _call_table(prepare), device)
    torch.library.register_fake(f"ckc::{name}", by_name(shape))


_FUSION = 'str epilogue="", Tensor[]? inputs=None'
_GEMM, _CONV = _Product("gemm", "ab"), _Product("conv", "xw")
_register(
    "gemm",
    f"Tensor a, Tensor b, Tensor? bias=None, {_FUSION}",
    _GEMM.run,
    _gemm_shape,
    _GEMM.record,
    ("a", "b", "bias"),
)
_register(
    "conv",
    "Tensor x, Tensor w, Tensor? bias=None, int[] stride=[1], int[] pad_left=[0], "
    f"int[] pad_right=[0], int[] dilation=[1], int groups=1, {_FUSION}",
    _CONV.run,
    _conv_shape,
    _CONV.record,
    ("x", "w", "bias"),
)
_register(
    "attention",
    "Tensor q, Tensor k, Tensor v, Tensor? attn_mask=None, bool is_causal=False, "
    "float? scale=None, bool enable_gqa=False",
    ckc.attention,
    _attention_shape,
    _record_attention,
    ("q", "k", "v"),
)
