#!/usr/bin/env python3
"""On a GPU, measure the host's time for a prepared call, beside that of `torch.mm`.

The products are so small that the GPU keeps up, and the queue of launches never fills.
"""

import statistics
import time
from collections.abc import Callable

import ckc
import ckc.torch
import torch

CALLS, ROUNDS = 200, 25


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    a, b = torch.randn(2, 256, 256, device="cuda", dtype=torch.float16)
    bias, q = a[0], a.view(1, 4, 256, 64)
    x, w = a.view(1, 16, 16, 256).permute(0, 3, 1, 2), b.view(256, 256, 1, 1)
    calls = {
        "torch.mm": lambda: torch.mm(a, b),
        "torch.ops.ckc.gemm": lambda: torch.ops.ckc.gemm(a, b),
        "the same, with bias and ReLU": lambda: torch.ops.ckc.gemm(a, b, bias, "relu"),
        "torch.ops.ckc.conv": lambda: torch.ops.ckc.conv(x, w),
        "torch.ops.ckc.attention": lambda: torch.ops.ckc.attention(q, q, q),
        "ckc.gemm": lambda: ckc.gemm(a, b),
    }
    rounds = [[*map(microseconds, calls.values())] for _ in range(ROUNDS)]
    medians = [statistics.median(each) for each in zip(*rounds, strict=True)]
    print(f"Measured beside {torch.cuda.get_device_name()}, with PyTorch {torch.__version__}.")
    for name, median in zip(calls, medians, strict=True):
        print(f"{name:30}{median:6.1f} us{median / medians[0]:6.2f}")


if __name__ == "__main__":
    main()
