"""The measures of bench/compare.py, against the emulator and against loops worked by hand."""

import pytest
from comparison import disassembly, efficiency, kernels, loops

CONV = "conv --n 3 --groups 1 --filter 3x3 --dilation 1x2 --pad-left 1x1 --pad-right 1x0"
ATTENTION = "attention --batch 2 --heads 4 --kv-heads 2 --dim 64 --v-dim 64 --dtype f16"


@pytest.mark.parametrize(
    "problem",
    [
        "gemm --m 300 --n 200 --k 520 --dtype f16 --epilogue residual",
        "gemm --m 16 --n 64 --k 16384 --dtype f16",
        "gemm --m 256 --n 192 --k 1024 --dtype f16 --schedule streams=5,block_m=64,block_n=64",
        f"{CONV} --c 32 --k 48 --input 19x17 --stride 2x1 --layout nhwc --dtype f16",
        f"{CONV} --c 3 --k 16 --input 19x32 --stride 2x2 --layout nhwc --dtype f16"
        " --schedule pack_pixels=4,block_m=16",
        f"{CONV.replace('--groups 1', '--groups 8')} --c 64 --k 64 --input 19x17 --stride 1x1"
        " --layout nhwc --dtype f16 --schedule lane_height=2,lane_width=4",
        f"{ATTENTION} --seq 300 --kv-seq 500 --mask b",
        f"{ATTENTION} --seq 512 --kv-seq 512 --mask t:100,20",
        f"{ATTENTION} --seq 1 --kv-seq 4096 --mask b",
    ],
)
def test_counts_from_the_schedule_match_the_emulators(problem):
    work = efficiency.measure(problem.split()).work
    counters = kernels.run(problem.split(), "--target gfx942 --device emulator --counters")
    counters = counters["counters"]
    moved = counters["global_bytes_read"] + counters["global_bytes_written"]
    assert work.issued_flop == counters["matrix_operations"]
    assert work.requested_bytes == pytest.approx(moved, rel=0.05)


def test_distances_from_loads_to_their_waits():
    load, matrix = "buffer_load_dwordx4 v[0:3]", "v_mfma_f32_16x16x16_f16 a[0:3]"
    loop = ["s_waitcnt vmcnt(1)", load, matrix, load, matrix, matrix]
    # The second load is still in flight at the first wait that follows it.
    assert loops.load_distances(loop) == [3, 5]
    assert loops.load_distances([load, "s_wait_loadcnt_dscnt 0x3", matrix]) == [0]
    assert loops.load_distances([load, "s_wait_loadcnt_dscnt 0x100", matrix]) == [1]


def test_the_hot_loop_is_the_innermost_with_most_matrix_instructions():
    matrix = "v_mfma_f32_16x16x16_f16 a[0:3]"
    # A branch's operand counts dwords from the next instruction, in 16 bits.
    inner = [matrix, "s_cbranch_scc0 1", "v_add_u32 v0", matrix, "s_cbranch_scc1 65531"]
    outer = [matrix, *inner, "s_cbranch_scc1 65529"]
    lines = [matrix, matrix, matrix, *outer, "s_endpgm"]
    assert disassembly.hot_loop({4 * i: line for i, line in enumerate(lines)}) == inner
    assert disassembly.hot_loop({0: matrix, 4: "s_branch 65535"}) == []


def test_a_gemms_loop_does_whole_steps_and_moves_its_tiles_through_lds(tmp_path):
    schedule = "block_m=128,block_n=128,block_k=32,waves=4,waves_m=2"
    kernel = kernels.build(
        f"gemm --m 512 --n 512 --k 4096 --schedule {schedule}", "gfx942", tmp_path
    )
    loop = loops.inspect(kernel)
    assert sum(map(loops.flop_of, loop.assembly)) % kernel.step_flop == 0
    # In each step a wave writes a quarter of A and B, and reads half of each.
    moved = 2 * 32 * (64 + 128)
    assert loop.lds_bytes_per_kflop == pytest.approx(moved * 1e3 / kernel.step_flop)
    assert loop.scratch_bytes == 0
