"""The data gradient: its phases, and that it multiplies no zeros for a stride."""

import numpy as np
import pytest

from tools import call, refusal, verify


def scatter(dy, w, size, stride, dilation, left):
    """The definition, along one axis."""
    dx = np.zeros((len(dy), w.shape[1], size))
    for out in range(dy.shape[2]):
        for tap in range(w.shape[2]):
            if 0 <= (at := out * stride + tap * dilation - left) < size:
                dx[:, :, at] += dy[:, :, out].astype(float) @ w[:, :, tap].astype(float)
    return dx


@pytest.mark.parametrize("dyn", ["", "--dyn all"])
@pytest.mark.parametrize(
    ("size", "taps", "stride", "dilation", "left"),
    [
        (20, 3, 2, 1, 1),
        # Phases with no tap, and pixels past the last window.
        (21, 1, 3, 1, 0),
        (23, 2, 5, 1, 4),
        # A stride and a dilation that share a factor, and that share none.
        (40, 5, 6, 4, 3),
        (30, 4, 3, 2, 0),
        (9, 3, 1, 3, 7),
        # More phases than pixels.
        (3, 3, 100_000, 70_000, 140_001),
    ],
)
def test_every_pixel_gets_its_taps(compute, draw, size, taps, stride, dilation, left, dyn):
    outputs = (left + size - dilation * (taps - 1) - 1) // stride + 1
    dy, w = draw(2, 12, outputs, dtype=np.int8), draw(12, 9, taps, dtype=np.int8)
    line = (
        f"conv-bwd-data --n 2 --c 9 --k 12 --input {size} --filter {taps} --stride {stride}"
        f" --dilation {dilation} --pad-left {left} --dtype i8 {dyn}"
    )
    dx = compute(line, "dx", dy=dy, w=w)
    np.testing.assert_array_equal(dx, scatter(dy, w, size, stride, dilation, left))


@pytest.mark.parametrize("variant", ["staged", "shuffled"])
@pytest.mark.parametrize("dyn", ["", "--dyn c,k,input_w"])
def test_copies_in_the_workspace_change_nothing(compute, draw, variant, dyn):
    # Neither number of channels fills whole runs, so both are padded.
    dy, w = draw(2, 21, 10, dtype=np.int8), draw(21, 41, 3, dtype=np.int8)
    line = (
        "conv-bwd-data --n 2 --c 41 --k 21 --input 20 --filter 3 --stride 2 --pad-left 1 --dtype i8"
        f" {dyn} --schedule variant={variant},block_m=32,block_n=32,block_k=32,waves=1"
    )
    np.testing.assert_array_equal(compute(line, "dx", dy=dy, w=w), scatter(dy, w, 20, 2, 1, 1))


def test_a_copy_applies_its_prologue_and_skips_a_wide_input():
    line = "conv-bwd-data --c 24 --k 16 --input 9x9 --filter 3 --w-dtype i8 --dequantize"
    line += " --schedule variant=staged,splits=1"
    assert len(verify(line)["kernels"]) == 3
    assert len(verify(f"{line} --layout nhwc")["kernels"]) == 2


def test_shuffled_columns_need_powers_of_two():
    line = "conv-bwd-data --c 96 --k 16 --input 9 --filter 3"
    assert "powers of two" in refusal(f"{line} --schedule variant=shuffled,block_n=96")


def test_padding_does_not_move_the_longest_phase_from_the_front():
    # In the order of their pixels, the phases have 1, 2 and 1 taps. The first and the last run.
    line = (
        "conv-bwd-data --c 16 --k 16 --input 12 --filter 4 --stride 3 --pad-left 2"
        " --target gfx942 --counters --sample 2"
        " --schedule block_m=16,block_n=16,block_k=16,instruction=16x16x16"
    )
    assert verify(line)["counters"]["matrix_instructions"] == 2 + 1


def test_every_xcd_gets_each_phase():
    line = "conv-bwd-data --n 64 --c 64 --k 64 --input 56x56 --filter 3 --stride 2 --layout nhwc"
    line += " --target gfx942 --schedule block_m=128,block_n=64 --emit tile -o -"
    # XCDs share out the grid's slowest dimensions, so the four phases must be among the columns.
    assert " in (%c392, %c4, %c1, %c1) " in call("ck-compile", line).stdout


def test_an_infinite_weight_reaches_only_its_own_phase(compute, draw):
    dy, w = draw(1, 16, 4), draw(16, 16, 2)
    w[3, :, 0] = np.inf
    dx = compute("conv-bwd-data --c 16 --k 16 --input 8 --filter 2 --stride 2", "dx", dy=dy, w=w)
    assert np.isinf(dx[..., 0::2]).all()
    assert np.isfinite(dx[..., 1::2]).all()


def test_a_stride_adds_no_multiplications():
    problem = (
        "--n 4 --c 64 --k 64 --input 16x16 --filter 3 --stride 2 --pad-left 1 --layout nhwc"
        " --target gfx942 --counters"
        " --schedule block_m=64,block_n=64,block_k=32,instruction=16x16x16,splits=1"
    )
    forward, gradient = (verify(f"{name} {problem}") for name in ("conv", "conv-bwd-data"))
    assert gradient["counters"]["matrix_instructions"] == forward["counters"]["matrix_instructions"]
    assert len(gradient["kernels"]) == 1


@pytest.mark.parametrize("target", ["gfx942", "sm_90a"])
def test_it_uses_no_atomics(target):
    line = "conv-bwd-data --n 8 --c 64 --k 64 --input 28x28 --filter 3 --stride 2 --layout nhwc"
    code = call("ck-compile", f"{line} --target {target} --emit asm -o -").stdout
    assert "mma" in code or "mfma" in code
    assert "atom" not in code


def test_phases_cannot_be_split():
    line = "conv-bwd-data --c 64 --k 64 --input 28 --filter 3 --schedule splits=2"
    verify(line)
    assert "stride of 1" in refusal(f"{line} --stride 2")
    assert "stride of 1" in refusal(f"{line} --stride 2 --target gfx942 --list", "ck-tune")


@pytest.mark.parametrize(
    ("geometry", "words"),
    [
        ("dilations [1073741824] pad_left [0]", "between a filter's ends"),
        ("dilations [1] pad_left [2147483640]", "plus its padding"),
    ],
)
def test_coordinates_past_32_bits_are_refused(tmp_path, geometry, words):
    view = "!tile.view<1x1x1x8xf16>"
    (tmp_path / "far.mlir").write_text(f"""
        tile.func @far(%p: !tile.ptr<f16>, %q: !tile.ptr<f16>) {{
          %a = tile.view %p sizes [1, 1, 1, 8] : {view}
          %c = tile.view %q sizes [1, 1, 1, 8] : {view}
          ck.conv_transpose %a, %a into %c strides [1] {geometry} : {view}, {view} into {view}
        }}""")
    assert words in refusal(f"{tmp_path}/far.mlir --target gfx942")
