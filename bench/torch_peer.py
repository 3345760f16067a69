"""PyTorch's call for a problem, and its time, taken as ck-bench takes ours."""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

# As in lib/Verify/Bundle/Worker.cpp and lib/Runtime/Timing.cpp.
LEAST_REPEATS, MOST_REPEATS, QUEUED_AHEAD = 3, 100, 32
ROTATING_BYTES = 512 << 20
HOLD_MICROSECONDS = 30

CYCLES_PER_MICROSECOND = 2000
TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}


def _clone(inputs: list[Any]) -> list[Any]:
    return [each.clone() for each in inputs]


@dataclass(frozen=True)
class Call:
    inputs: list[Any]
    """In the order and with the axes of CKC's tensors."""
    run: Callable[..., Any]
    copy: Callable[[list[Any]], list[Any]] = _clone
    """Makes another set of inputs, for the launches to take in turn."""


def draw(flags: argparse.Namespace, *shape: int) -> Any:
    """As ck-run does, since a GPU's clock depends on the data."""

    def bits() -> Any:
        return torch.randint(2, shape, dtype=torch.int8, device=flags.device)

    mantissa = torch.empty(shape, dtype=TYPES[flags.dtype], device=flags.device).uniform_(0.5, 1)
    return mantissa.mul_(bits() + 1).mul_(2 * bits() - 1)


def _gemm(flags: argparse.Namespace) -> Call:
    batch = (flags.batch,) if flags.batch > 1 else ()
    sizes = {"m": flags.m, "n": flags.n, "k": flags.k}
    orders = (flags.layout or "mk_nk").split("_")
    inputs = [draw(flags, *batch, sizes[order[0]], sizes[order[1]]) for order in orders]
    c = inputs[0].new_empty((*batch, flags.m, flags.n))

    def run(a: Any, b: Any) -> Any:
        return torch.matmul(a if "mk" in orders else a.mT, b if "kn" in orders else b.mT, out=c)

    return Call(inputs, run)


class _ConvTensors:
    """The tensors x, w and y of a convolution, whose gradients have the same layouts."""

    def __init__(self, flags: argparse.Namespace):
        layout = flags.layout or "nchw"
        layouts = {
            "x": layout,
            "w": flags.filter_layout or ("kcyx" if layout == "nchw" else "kyxc"),
            "y": flags.out_layout or layout,
        }
        if not set(layouts.values()) <= {"nchw", "nhwc", "kcyx", "kyxc"}:
            raise ValueError("the peer takes channels first or last")
        if flags.pad_left != flags.pad_right:
            raise ValueError("the peer takes the same padding on both sides")
        axes = zip(flags.input, flags.pad_left, flags.filter, flags.stride, strict=True)
        output = [(size + 2 * pad - taps) // stride + 1 for size, pad, taps, stride in axes]
        self.flags = flags
        self.is_last = {name: each.endswith("c") for name, each in layouts.items()}
        self.shapes = {
            "x": (flags.n, flags.c, *flags.input),
            "w": (flags.k, flags.c // flags.groups, *flags.filter),
            "y": (flags.n, flags.k, *output),
        }

    def draw(self, name: str) -> Any:
        count, channels, *sizes = self.shapes[name]
        rest = (*sizes, channels) if self.is_last[name] else (channels, *sizes)
        return draw(self.flags, count, *rest)

    def for_torch(self, name: str, tensor: Any) -> Any:
        return tensor.permute(0, 3, 1, 2) if self.is_last[name] else tensor

    def from_torch(self, name: str, tensor: Any) -> Any:
        # PyTorch's result is channels-last if either operand is, and is otherwise copied here.
        return (tensor.permute(0, 2, 3, 1) if self.is_last[name] else tensor).contiguous()


def _conv(flags: argparse.Namespace) -> Call:
    tensors = _ConvTensors(flags)
    inputs = [tensors.draw("x"), tensors.draw("w")]
    if flags.epilogue:
        inputs.append(draw(flags, flags.k))

    def run(x: Any, w: Any, bias: Any = None) -> Any:
        x, w = tensors.for_torch("x", x), tensors.for_torch("w", w)
        y = functional.conv2d(x, w, bias, flags.stride, flags.pad_left, groups=flags.groups)
        return tensors.from_torch("y", y.relu_() if flags.epilogue else y)

    return Call(inputs, run)


def _conv_gradient(flags: argparse.Namespace, inputs: str, result: str) -> Call:
    """Make the call that autograd makes, for the one tensor named `result`."""
    tensors = _ConvTensors(flags)
    # PyTorch looks only at this one's shape and layout.
    unread = {result: tensors.draw(result)}
    geometry = (flags.stride, flags.pad_left, [1, 1], False, [0, 0], flags.groups)
    wanted = [result == "x", result == "w", False]

    def run(*operands: Any) -> Any:
        given = unread | dict(zip(inputs, operands, strict=True))
        dy, x, w = (tensors.for_torch(name, given[name]) for name in "yxw")
        gradients = torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)
        return tensors.from_torch(result, gradients[wanted.index(True)])

    return Call([tensors.draw(name) for name in inputs], run)


def _attention(flags: argparse.Namespace) -> Call:
    inputs = [draw(flags, flags.batch, flags.heads, flags.seq, flags.dim) for _ in "qkv"]
    if flags.bias and flags.mask:
        raise ValueError("the peer takes a bias or a causal mask, but not both")
    if flags.bias_file:
        inputs.append(torch.from_numpy(np.load(flags.bias_file)).to(inputs[0]))
    elif flags.bias:
        sizes = {"b": flags.batch, "h": flags.heads, "1": 1}
        leading = [sizes[letter] for letter in flags.bias_shape]
        inputs.append(draw(flags, *leading, flags.seq, flags.seq))

    def run(q: Any, k: Any, v: Any, bias: Any = None) -> Any:
        return functional.scaled_dot_product_attention(q, k, v, bias, is_causal=bool(flags.mask))

    return Call(inputs, run)


def _layer_norm(flags: argparse.Namespace) -> Call:
    inputs = [draw(flags, flags.m, flags.n), draw(flags, flags.n), draw(flags, flags.n)]
    return Call(inputs, lambda x, gamma, beta: functional.layer_norm(x, [flags.n], gamma, beta))


def _rms_norm(flags: argparse.Namespace) -> Call:
    inputs = [draw(flags, flags.m, flags.n), draw(flags, flags.n)]
    return Call(inputs, lambda x, gamma: functional.rms_norm(x, [flags.n], gamma, eps=1e-5))


def _softmax(flags: argparse.Namespace) -> Call:
    return Call([draw(flags, flags.m, flags.n)], lambda x: x.softmax(-1))


OPERATORS: dict[str, Callable[[argparse.Namespace], Call]] = {
    "gemm": _gemm,
    "conv": _conv,
    "conv-bwd-data": partial(_conv_gradient, inputs="yw", result="x"),
    "conv-bwd-weight": partial(_conv_gradient, inputs="xy", result="w"),
    "attention": _attention,
    "layer-norm": _layer_norm,
    "rms-norm": _rms_norm,
    "softmax": _softmax,
}


def parse_flags(
    parser: argparse.ArgumentParser, words: list[str], given: argparse.Namespace
) -> argparse.Namespace:
    """Add the flags to `given`. Raise ValueError for any that the parser does not take."""
    try:
        flags, others = parser.parse_known_args(words, given)
    except argparse.ArgumentError as error:
        raise ValueError(error) from None
    if others:
        raise ValueError(f"the peer does not take {' '.join(others)}")
    return flags


def make_call(problem: str, device: str, bias_file: Path | None = None) -> Call:
    """Raise ValueError for a problem with a flag that the peer would ignore.

    It also sets PyTorch's switches for TF32, as the problem's precision says.
    """
    operator, *words = problem.split()
    parser = argparse.ArgumentParser(allow_abbrev=False, exit_on_error=False)
    for name in ("m", "n", "k", "c", "groups", "batch", "heads", "seq", "dim"):
        parser.add_argument(f"--{name}", type=int, default=1)
    for name in ("input", "filter", "stride", "pad-left", "pad-right"):
        parser.add_argument(
            f"--{name}",
            type=lambda text: [int(size) for size in text.split("x")],
            default="1x1" if name == "stride" else "0x0",
        )
    parser.add_argument("--dtype", choices=TYPES, default="f16")
    parser.add_argument("--mask", choices=["t", "b"])
    parser.add_argument("--precision", choices=["exact", "tf32"])
    if operator == "attention":
        parser.add_argument("--bias", choices=["tensor"])
        parser.add_argument("--bias-shape", default="bh")
    else:
        parser.add_argument("--layout")
    if operator == "conv":
        parser.add_argument("--epilogue", choices=["bias,relu"])
    if operator.startswith("conv"):
        parser.add_argument("--out-layout")
        parser.add_argument("--filter-layout")
    flags = parse_flags(parser, words, argparse.Namespace(device=device, bias_file=bias_file))
    allows_tf32 = flags.precision == "tf32"
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allows_tf32
    return OPERATORS[operator](flags)


def _spans(call: Call, copies: list[list[Any]], repeats: int, hold: float) -> list[float]:
    """Return microseconds. The GPU waits for `hold` of them for each call that is being queued."""
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(repeats)]
    # PyTorch makes an event when it is first recorded.
    for start, end in events:
        start.record()
        end.record()
    torch.cuda.synchronize()
    for turn, (start, end) in enumerate(events):
        if turn % QUEUED_AHEAD == 0:
            calls = min(repeats - turn, QUEUED_AHEAD)
            torch.cuda._sleep(int(calls * hold * CYCLES_PER_MICROSECOND))
        start.record()
        call.run(*copies[(turn + 1) % len(copies)])
        end.record()
    torch.cuda.synchronize()
    return [1e3 * start.elapsed_time(end) for start, end in events]


def microseconds(call: Call, duration_ms: float) -> float:
    """Return the median time on the GPU, over launches that add up to about the duration."""
    # The first call chooses the library's kernel.
    call.run(*call.inputs)
    torch.cuda.synchronize()
    start = time.perf_counter()
    call.run(*call.inputs)
    host = 1e6 * (time.perf_counter() - start) + HOLD_MICROSECONDS
    (once,) = _spans(call, [call.inputs], 1, 4 * host)

    repeats = int(min(max(1e3 * duration_ms / once, LEAST_REPEATS), MOST_REPEATS))
    count = min(ROTATING_BYTES // sum(each.nbytes for each in call.inputs), repeats)
    time.sleep(duration_ms / 1e3)
    copies = [call.inputs] + [call.copy(call.inputs) for _ in range(count - 1)]
    cache_bytes = torch.cuda.get_device_properties(0).L2_cache_size
    ballast = torch.empty(cache_bytes, dtype=torch.float32, device=call.inputs[0].device)
    for _ in range(1 + repeats // 4):
        call.run(*call.inputs)
    ballast.sum()
    # Python takes longer to queue a call than ck-bench does, which matters if the kernel is short.
    return statistics.median(_spans(call, copies, repeats, max(HOLD_MICROSECONDS, 2 * host - once)))
