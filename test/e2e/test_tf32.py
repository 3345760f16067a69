"""`--precision tf32` cuts f32 operands where the chip gains by it, and nowhere else."""

import numpy as np
import pytest

from tools import call, compute, refusal, verify

TF32 = "--dtype f32 --precision tf32"
GEMM = "gemm --m 70 --n 96 --k 72"
CONV = "--n 2 --c 16 --k 32 --input 9x8 --filter 3x3 --pad-left 1 --pad-right 1"


def cut(array):
    return (array.view(np.uint32) & 0xFFFFE000).view(np.float32)


@pytest.mark.parametrize(
    ("options", "is_cut"),
    [
        (f"{TF32} --target gfx942 --schedule instruction=16x16x8", True),
        (f"{TF32} --target gfx942 --schedule instruction=32x32x4", True),
        (f"{TF32} --target gfx942 --schedule instruction=16x16x4", False),
        (f"{TF32} --target gfx950", False),
        (f"{TF32} --target gfx1100", False),
        ("--dtype f32 --target gfx942", False),
    ],
)
def test_only_tf32_instructions_cut_their_operands(tmp_path, options, is_cut):
    random = np.random.default_rng(0)
    a, b = (random.standard_normal((rows, 72), np.float32) for rows in (70, 96))
    c = compute(tmp_path, f"{GEMM} {options}", "c", a=a, b=b)
    a, b = (cut(a), cut(b)) if is_cut else (a, b)
    np.testing.assert_allclose(c, a.astype(float) @ b.T, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "problem",
    [
        f"{GEMM} --layout km_kn --epilogue bias,relu",
        f"{GEMM} --b-dtype i8 --dequantize",
        f"conv {CONV} --layout nhwc",
        f"conv-bwd-data {CONV} --stride 2",
        f"conv-bwd-weight {CONV}",
    ],
)
def test_every_product_takes_it_and_keeps_it_in_its_ir(tmp_path, problem):
    options = "--target gfx942 --schedule instruction=16x16x8"
    verify(f"{problem} {TF32} {options}")
    for level in "ck", "tile":
        call("ck-compile", f"{problem} {TF32} {options} --emit {level} -o {tmp_path}/k.mlir")
        verify(f"{tmp_path}/k.mlir --target gfx942")


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("gfx942", "_xf32"),
        ("sm_80", "m16n8k8.row.col.f32.tf32.tf32.f32"),
        ("sm_90a", "k8.f32.tf32.tf32"),
    ],
)
def test_a_large_product_uses_it_by_default(target, instruction):
    line = f"gemm --m 2048 --n 2048 --k 2048 --target {target} --emit asm -o -"
    assert instruction in call("ck-compile", f"{line} {TF32}").stdout
    assert instruction not in call("ck-compile", f"{line} --dtype f32").stdout


@pytest.mark.parametrize("layout", ["mk_nk", "mk_kn", "km_nk"])
def test_wgmma_gets_both_operands_from_tma_if_one_lies_along_k(layout):
    line = f"gemm --m 2048 --n 2048 --k 2048 --layout {layout} {TF32} --target sm_90a"
    ptx = call("ck-compile", f"{line} --emit asm -o -").stdout
    assert "wgmma" in ptx
    assert "ld.global" not in ptx


def test_a_schedule_cannot_ask_for_it():
    line = f"{GEMM} --dtype f32 --target gfx942 --schedule instruction=16x16x8"
    assert "has no instruction 16x16x8 for f32" in refusal(line)


def test_an_exact_problem_fails_with_a_kernel_that_cuts(tmp_path):
    files = f"{tmp_path}/k.hsaco --manifest {tmp_path}/k.json"
    call("ck-compile", f"{GEMM} {TF32} --target gfx942 --schedule instruction=16x16x8 -o {files}")
    call("ck-run", f"{GEMM} --dtype f32 --object {files} --device emulator --verify", status=1)


def test_other_types_get_the_same_program():
    line = f"{GEMM} --dtype f16 --target gfx942 --emit ck -o -"
    assert call("ck-compile", f"{line} --precision tf32").stdout == call("ck-compile", line).stdout
