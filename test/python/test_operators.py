"""The operators' options, fusions and refusals."""

import math
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ckc
import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from arrays import assert_close, integers, normal, wide
from ckc import _dispatch, tile

A, B = normal(20, 24), normal(24, 12)
PRODUCT = wide(A) @ wide(B)


@pytest.mark.parametrize(("a", "b"), [(A[0], B), (A, B[:, 0]), (A[0], B[:, 0])])
def test_vectors_multiply_as_in_matmul(a, b):
    assert_close(ckc.gemm(a, b), np.asarray(wide(a) @ wide(b)))


def test_int8_is_exact_and_saturates():
    a, b, bias = integers(9, 70), integers(70, 5), integers(5, dtype=np.int32)
    exact = a.astype(np.int32) @ b + bias
    np.testing.assert_array_equal(ckc.gemm(a, b, bias=bias), exact, strict=True)
    narrow = ckc.gemm(a, b, bias=bias, epilogue=lambda acc: acc / 256, out_dtype=np.int8)
    np.testing.assert_array_equal(narrow, np.clip(np.rint(exact / 256), -128, 127))


@pytest.mark.parametrize(
    ("target", "name"), [("gfx942", "float8_e4m3fnuz"), ("gfx1201", "float8_e4m3fn")]
)
def test_fp8_from_numpy_and_torch(target, name):
    a, b = (x.astype(getattr(ml_dtypes, name)) for x in (A, B))
    tensors = [torch.from_numpy(x.view(np.uint8)).view(getattr(torch, name)) for x in (a, b)]
    with ckc.device(target=target):
        assert_close(ckc.gemm(a, b, out_dtype="f32"), wide(a) @ wide(b))
        assert_close(ckc.gemm(*tensors, out_dtype=torch.float32).numpy(), wide(a) @ wide(b))


def test_torch_tensors_give_torch_tensors():
    a, b = (torch.from_numpy(x).bfloat16() for x in (A, B))
    torch.testing.assert_close(ckc.gemm(a[3:, ::2], b[::2]), a[3:, ::2] @ b[::2])


def test_other_arrays_come_by_dlpack():
    class Foreign:
        __dlpack__ = staticmethod(A.__dlpack__)
        __dlpack_device__ = staticmethod(A.__dlpack_device__)

    assert_close(ckc.gemm(Foreign(), B), PRODUCT)


def test_a_misaligned_array_is_read_through_a_copy():
    a = np.frombuffer(b"\0" + A.tobytes(), np.float16, offset=1).reshape(A.shape)
    assert_close(ckc.gemm(a, B), PRODUCT)
    tensor = torch.frombuffer(bytearray(b"\0" + A.tobytes()), dtype=torch.float16, offset=1).view(
        A.shape
    )
    assert_close(ckc.gemm(tensor, B).numpy(), PRODUCT)
    assert_close(ckc.gemm(torch._neg_view(torch.from_numpy(A)), B).numpy(), -PRODUCT)


def test_out_may_be_strided_and_its_gaps_are_kept():
    memory = np.full((20, 30), 7, np.float32)
    out = memory[::-1, 1:25:2]
    assert ckc.gemm(A, B, out=out) is out
    assert_close(out, PRODUCT)
    assert (memory == 7).sum() == memory.size - out.size


def test_an_epilogue_takes_tensors_and_scalars_by_name():
    c, rows = normal(20, 12, dtype=np.float32), normal(20, 1)
    expected = 0.5 * PRODUCT * rows + c
    ckc.gemm(A, B, epilogue=lambda acc, c, rows, alpha: alpha * acc * rows + c,
             out=c, c=c, rows=rows, alpha=0.5)  # fmt: skip
    assert_close(c, expected)


@pytest.mark.parametrize(
    ("epilogue", "reference"),
    [
        ("gelu", F.gelu),
        ("gelu_tanh", lambda x: F.gelu(x, approximate="tanh")),
        ("silu", F.silu),
        (
            lambda x: np.where(x > 0, np.tanh(x), np.float32(2) * x),
            lambda x: x.tanh().where(x > 0, 2 * x),
        ),
        (
            lambda x: torch.clamp(F.relu(x) ** 2, max=9) - abs(x),
            lambda x: x.clamp(0, 3) ** 2 - x.abs(),
        ),
    ],
)
def test_activations(epilogue, reference):
    expected = reference(torch.tensor(PRODUCT)).numpy()
    assert_close(ckc.gemm(A, B, epilogue=epilogue, out_dtype="f32"), expected)


FACTOR = 2.0


def test_the_cache_sees_what_an_epilogue_sees(monkeypatch):
    class Settings:
        shift = 0.0

    for factor, divisor, Settings.shift in [(2.0, 1, 0), (3.0, 1, 0), (3.0, 2, 0), (3.0, 2, 1)]:
        monkeypatch.setitem(globals(), "FACTOR", factor)
        result = ckc.gemm(A, B, epilogue=lambda acc: acc * FACTOR / divisor)  # noqa: B023
        assert_close(result, PRODUCT * factor / divisor)
        assert_close(
            ckc.gemm(A, B, epilogue=lambda acc: acc + Settings.shift), PRODUCT + Settings.shift
        )


def test_a_fresh_lambda_is_not_compiled_again():
    _dispatch._calls.clear()
    for _ in range(3):
        ckc.gemm(A, B, epilogue=lambda acc: tile.relu(acc) * math.pi)
    assert len(_dispatch._calls) == 1


def test_conv_keeps_channels_last_and_fuses_a_residual():
    x = torch.randn(2, 8, 6, 7).to(memory_format=torch.channels_last)
    w, bias = torch.randn(8, 8, 2, 3), torch.randn(8)
    y = ckc.conv(
        x, w, bias, padding="same", epilogue=lambda acc, skip: tile.relu(acc + skip), skip=x
    )
    assert y.is_contiguous(memory_format=torch.channels_last)
    expected = F.relu(F.conv2d(F.pad(x, (1, 1, 0, 1)), w, bias) + x)
    torch.testing.assert_close(y, expected, atol=1e-4, rtol=1e-4)
    unbatched = ckc.conv(x[0], w, padding=[(0, 1), 1])
    expected = F.conv2d(F.pad(x[0], (1, 1, 0, 1)), w)
    torch.testing.assert_close(unbatched, expected, atol=1e-4, rtol=1e-4)


def test_score_mod_window_and_lse():
    q, k, v = normal(2, 3, 21, 16), normal(2, 3, 40, 16), normal(2, 3, 40, 16)
    slopes = normal(3, 1, 1, dtype=np.float32)

    def score_mod(score, b, h, i, j, slopes):
        return 5 * np.tanh(score / 5) + slopes * ((i - j) // 3 % 4) + b - h

    options = {"window": (9, 2), "bottom_right": True, "scale": 0.5, "return_lse": True}
    out, lse = ckc.attention(q, k, v, score_mod=score_mod, slopes=slopes, **options)
    b, h, i, j = np.ogrid[:2, :3, :21, :40]
    scores = score_mod(0.5 * wide(q) @ wide(k).mT, b, h, i, j, slopes)
    odds = np.exp(scores) * ((j >= i + 19 - 9) & (j <= i + 19 + 2))
    assert_close(out, odds / odds.sum(-1, keepdims=True) @ wide(v), atol=2e-3)
    assert_close(lse, np.log(odds.sum(-1)))


X, W, Q = normal(1, 4, 5, 5), normal(6, 4, 3, 3), normal(1, 4, 5, 8)
SQUARE = normal(8, 8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ckc.gemm(A.tolist(), B), TypeError, "'a' is a list"),
        (lambda: ckc.gemm(None, B), TypeError, "'a' is a NoneType"),
        (lambda: ckc.gemm(A, 2.0), TypeError, "'b' is a number"),
        (lambda: ckc.gemm(wide(A), wide(B)), TypeError, "float64"),
        (lambda: ckc.gemm(A.astype(">f2"), B), TypeError, ">f2"),
        (lambda: ckc.gemm(A.astype(object), B), TypeError, "object"),
        (lambda: ckc.gemm(A, B.astype(np.float32)), TypeError, "'a' is f16 and 'b' is f32"),
        (lambda: ckc.gemm(A, A), ValueError, "inner sizes"),
        (lambda: ckc.gemm(np.zeros((), np.float16), B), ValueError, "inner sizes"),
        (lambda: ckc.gemm(normal(2, 3, 3), normal(3, 3, 3)), ValueError, "do not broadcast"),
        (lambda: ckc.gemm(np.broadcast_to(A[0], (2**31, 24)), B), ValueError, "at most"),
        (lambda: ckc.gemm(A, B, bias=normal(5)), ValueError, r"'bias' has shape \(5,\)"),
        (lambda: ckc.gemm(A, B, out=normal(12, 20)), ValueError, "'out' has shape"),
        (lambda: ckc.gemm(A, B, out=np.broadcast_to(B[0], (20, 12))), ValueError, "repeat"),
        (
            lambda: ckc.gemm(A, B, out=np.broadcast_to(normal(20, 12), (20, 12))),
            ValueError,
            "read-only",
        ),
        (lambda: ckc.gemm(SQUARE, SQUARE.copy(), out=SQUARE), ValueError, "overlaps 'a'"),
        (
            lambda: ckc.gemm(A[:8], B[:, :8], bias=SQUARE[1], out=SQUARE),
            ValueError,
            "overlaps 'bias'",
        ),
        (lambda: ckc.gemm(A, B, epilog="relu"), TypeError, "'epilog'"),
        (lambda: ckc.gemm(A, B, extra=A[0, :12]), TypeError, "'extra' is neither"),
        (lambda: ckc.gemm(A, B, epilogue="swish"), ValueError, "one of relu"),
        (lambda: ckc.gemm(A, B, epilogue=lambda acc: None), TypeError, "must return a number"),
        (lambda: ckc.gemm(A, B, epilogue=lambda acc: acc + B), ValueError, "as an argument"),
        (lambda: ckc.gemm(A, B, epilogue=lambda acc: max(acc, 0)), ValueError, "tile.where"),
        (lambda: ckc.gemm(A, B, epilogue=lambda acc: math.exp(acc)), ValueError, "ckc.tile"),
        (lambda: ckc.gemm(A, B, schedule="blocks=3"), ValueError, "blocks"),
        (lambda: ckc.gemm(torch.ones(2, 2, device="meta"), B), ckc.DeviceError, "on meta"),
        (lambda: ckc.gemm(torch.eye(2).to_sparse(), torch.eye(2)), TypeError, "dense"),
        (lambda: ckc.gemm(torch.eye(2, requires_grad=True), np.eye(2)), ValueError, "inference"),
        (lambda: ckc.conv(X, W, groups=4), ValueError, "in 4 groups"),
        (lambda: ckc.conv(X, W, stride=0), ValueError, "stride is 0"),
        (lambda: ckc.conv(X, W, padding=(1, 1, 1)), ValueError, "1 or 2 integers"),
        (lambda: ckc.conv(X, W, dilation=3), ValueError, "spans"),
        (lambda: ckc.conv(X[0, 0], W), ValueError, "spatial axes"),
        (lambda: ckc.conv(X, W, normal(4)), ValueError, r"\(6,\)"),
        (lambda: ckc.attention(Q, Q[:, :2], Q[:, :2]), ValueError, "enable_gqa"),
        (lambda: ckc.attention(Q, Q[..., :4], Q), ValueError, "must be"),
        (lambda: ckc.attention(Q, Q, Q, normal(4, 4)), ValueError, "'attn_mask' has shape"),
        (lambda: ckc.attention(Q, Q, Q, dropout_p=1.5), ValueError, "dropout"),
        (lambda: ckc.attention(Q, Q, Q, window=3), ValueError, "a pair"),
        (lambda: ckc.attention(*[integers(4, 4)] * 3), TypeError, "floats"),
        (lambda: ckc.device("tpu"), ValueError, "unknown device"),
        (lambda: ckc.compile("gemm --m 1 --n 1 --k 1", target="gfx1"), ValueError, "gfx1"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, ckc.Error)


def test_threads_may_share_kernels():
    inputs = [normal(20, 24) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for a, result in zip(inputs, pool.map(lambda a: ckc.gemm(a, B), inputs), strict=True):
            assert_close(result, wide(a) @ wide(B))


def test_compiling_releases_the_gil(monkeypatch):
    monkeypatch.setenv("CKC_CACHE_MAX_MIB", "0")
    thread = threading.Thread(target=ckc.compile, args=["gemm --m 999 --n 999 --k 999"])
    turns = 0
    thread.start()
    while thread.is_alive():
        time.sleep(1e-4)
        turns += 1
    assert turns > 20


def test_the_device_is_announced_once_and_torch_is_optional(environment):
    script = """
import sys, numpy as np, ckc
for size in (2, 3):
    assert (ckc.gemm(np.ones((2, size), "f"), np.ones((size, 2), "f")) == size).all()
assert "torch" not in sys.modules
"""
    environment["CKC_TARGET"] = "gfx1030"
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("host arrays run as gfx1030 code") == 1


def test_gpu_tensors_run_in_place(environment, tmp_path):
    build = Path(environment["PYTHONPATH"]).parent
    libraries = {
        "CKC_HIP_LIBRARY": str(build / "lib/libckc-hip-emulator.so"),
        "CKC_CUDA_LIBRARY": str(build / "test/mock/libcuda.so.1"),
    }
    script = Path(__file__).with_name("gpu_stand_in.py")
    torch_hip = shutil.copy(libraries["CKC_HIP_LIBRARY"], tmp_path / "libamdhip64.so")
    subprocess.run([sys.executable, script, torch_hip], env=environment | libraries, check=True)
