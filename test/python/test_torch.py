"""The operators under torch.ops."""

import sys

import ckc
import ckc.torch
import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch._dynamo.reset()


def test_shape_functions_match_the_operators():
    x = torch.randn(2, 4, 7, 6).to(memory_format=torch.channels_last)
    q, k = torch.randn(2, 4, 5, 8), torch.randn(1, 2, 6, 8)
    for operator, arguments in [
        (torch.ops.ckc.gemm, (torch.randn(2, 1, 3, 4), torch.randn(3, 4, 5), None, "relu")),
        (torch.ops.ckc.gemm, (torch.ones(4).char(), torch.ones(4, 5).char())),
        (torch.ops.ckc.conv, (x, torch.randn(6, 4, 3, 2))),
        (
            torch.ops.ckc.conv,
            (x.contiguous(), torch.randn(6, 2, 3, 2), None, [2], [1], [0, 2], [1], 2),
        ),
        (torch.ops.ckc.attention, (q, k, k[..., :4], None, True, None, True)),
    ]:
        torch.library.opcheck(operator, arguments, test_utils=["test_schema", "test_faketensor"])


def python_calls(function):
    """The files of the package whose Python functions a call runs."""
    seen = set()
    sys.setprofile(lambda frame, event, _: event == "call" and seen.add(frame.f_code.co_filename))
    try:
        function()
    finally:
        sys.setprofile(None)
    return {name for name in seen if "/ckc/" in name}


def test_a_prepared_call_that_autocast_need_not_cast_runs_no_python_of_ours():
    a, b = torch.randn(2, 8, 8).half()
    with torch.autocast("cpu", torch.float16):
        torch.testing.assert_close(torch.ops.ckc.gemm(a, b), a @ b)
        assert not python_calls(lambda: torch.ops.ckc.gemm(b, a))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_prepared_call_runs_no_python_of_ours_and_takes_new_tensors(mode):
    def tensors():
        return torch.randn(5, 8), torch.randn(8, 6), torch.randn(6), torch.randn(5, 6)

    def call(a, b, bias, c):
        return torch.ops.ckc.gemm(a, b, bias, '[["mul", "acc", "x0"]]', [c])

    with mode():
        assert python_calls(lambda: call(*tensors()))
        assert not python_calls(lambda: call(*tensors()))
        a, b, bias, c = tensors()
        torch.testing.assert_close(call(a, b, bias, c), (a @ b + bias) * c)


@pytest.mark.parametrize(
    "multiply",
    [ckc.gemm, torch.ops.ckc.gemm, lambda a, b: torch.compile(torch.mm, backend="ckc")(a, b)],
)
def test_f32_follows_pytorchs_precision_switch(multiply):
    a, b = torch.randn(2, 64, 64)
    expected, errors = a.double() @ b.double(), []
    try:
        for precision in "highest", "high", "highest":
            torch.set_float32_matmul_precision(precision)
            with ckc.device("emulator", target="gfx942"):
                errors.append((multiply(a, b) - expected).norm() / expected.norm())
    finally:
        torch.set_float32_matmul_precision("highest")
    assert errors[0] == errors[2] < 1e-6 < 1e-4 < errors[1] < 2e-3


def test_precision_may_be_given_and_may_name_a_fused_tensor():
    a, b = torch.randn(2, 64, 64)
    with ckc.device("emulator", target="gfx942"):
        assert 1e-4 < (ckc.gemm(a, b, precision="tf32") - a @ b).norm() / (a @ b).norm() < 2e-3
        fused = ckc.gemm(a, b, epilogue=lambda acc, precision: acc * precision, precision=a)
    torch.testing.assert_close(fused, a @ b * a, atol=1e-4, rtol=1e-4)
    with pytest.raises(ckc.InputError, match="'exact' or 'tf32'"):
        ckc.gemm(a, b, precision="high")


def test_a_prepared_call_is_not_used_for_what_only_looks_alike():
    a, b = torch.randn(2, 8, 8)
    gemm = torch.ops.ckc.gemm
    memory = torch.randn(65)
    for left, right in [
        (a, a),
        (a, b),
        (a.T, b),
        (a._neg_view(), b),
        (memory[1:].view(8, 8), b),
        (a.half(), b.half()),
        (a[:0], b),
    ] * 2:
        torch.testing.assert_close(gemm(left, right), left @ right)
    torch.testing.assert_close(gemm(a, b, None, "relu"), F.relu(a @ b))
    assert gemm(a.clone().requires_grad_(), b).requires_grad
    for dtype in [torch.bfloat16, torch.float16] * 2:
        with torch.autocast("cpu", dtype):
            assert gemm(a, b).dtype == gemm(a.half(), b.half()).dtype == dtype
    with torch.autograd.forward_ad.dual_level():
        gemm(a, b)
        with pytest.raises(ckc.InputError, match="no gradient"):
            gemm(torch.autograd.forward_ad.make_dual(a, b), b)
    with ckc.device("emulator", target="gfx1100") as other:
        before = other.counters()["matrix_instructions"]
        gemm(a.half(), b.half())
        assert other.counters()["matrix_instructions"] > before

    seen = []

    class Logging(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **(kwargs or {}))

    with Logging():
        gemm(a, b)
    assert seen == [gemm.default]


def test_prepared_attention_runs_no_python():
    q = torch.randn(1, 2, 5, 8).bfloat16()
    for mode in torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        with mode:
            torch.ops.ckc.attention(q, q, q)
            assert not python_calls(lambda: torch.ops.ckc.attention(q, q, q))
