"""What the compiler makes of convolution's gradients: wide accesses, a busy chip, no spills."""

import json
import re

import numpy as np
import pytest
import workloads
from cycles import conv_gradients

from tools import call, emulate

SAME = "--filter 3 --pad-left 1 --pad-right 1"
LARGE = f"--n 64 --c 128 --k 128 --input 56x56 {SAME}"


def compile_for(target, problem, output="--report"):
    return call("ck-compile", f"{problem} --target {target} {output}").stdout


def ptx(problem):
    return compile_for("sm_90a", problem, "-o -")


def key_of(report, key):
    return re.search(rf"\b{key}=(\w+)", report)[1]


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_the_benchmarks_spill_nothing(target):
    for each in workloads.conv_gradients():
        report = compile_for(target, " ".join(each.problem))
        assert set(re.findall(r"scratch +(\w+)", report)) == {"0"}, each.name


def test_the_table_of_pipe_use_counts_every_kernel():
    problem = f"conv-bwd-data --n 4 --c 64 --k 64 --input 28x28 {SAME} --schedule variant=staged"
    loop, whole, scratch = conv_gradients.cells(problem.split(), "gfx942")
    assert 0 < int(whole.rstrip("%")) < int(loop.rstrip("%")) <= 100
    assert scratch == "0"


@pytest.mark.parametrize("stride", [1, 2])
def test_tma_loads_the_filter_as_it_lies(stride):
    problem = f"conv-bwd-data {LARGE} --stride {stride} --layout nhwc --schedule block_k=64"
    code = ptx(problem)
    assert code.count(".entry") == 1
    assert "cp.async.bulk.tensor.3d.shared" in code


def test_a_strided_data_gradient_stores_16_bytes_at_once():
    stores = re.findall(
        r"st\.global\S*", ptx(f"conv-bwd-data {LARGE} --stride 2 --layout nhwc").split(".entry")[-1]
    )
    assert stores
    assert all(re.search(r"\.(v4\.b32|v2\.b64)$", each) for each in stores)


def test_channels_first_operands_reach_the_producer():
    report = compile_for("sm_90a", f"conv-bwd-data {LARGE}")
    assert key_of(report, "variant") == "staged"
    assert "no load by the producer" not in report


def test_a_dyn_data_gradient_keeps_a_plan_with_no_workspace():
    problem = f"conv-bwd-data {LARGE.replace('--n 64', '--n dyn')}"
    manifest = json.loads(compile_for("gfx942", problem, "--manifest -"))
    assert len(manifest["kernels"]) == 1
    assert any(len(variant["kernels"]) == 3 for variant in manifest["variants"])


def test_tma_stores_a_large_weight_gradient():
    problem = f"conv-bwd-weight --n 8 --c 1024 --k 1024 --input 16x16 {SAME} --layout nhwc"
    code = ptx(problem)
    assert "cp.async.bulk.tensor.2d.global" in code
    assert "st.global" not in code


@pytest.mark.parametrize(("target", "units"), [("sm_90a", 132), ("gfx942", 304)])
def test_splits_fill_the_last_round(target, units):
    problem = f"conv-bwd-weight --n 256 --c 64 --k 64 --input 56x56 {SAME} --layout nhwc"
    workgroups = int(re.search(r"chosen .*? (\d+) workgroups", compile_for(target, problem))[1])
    assert -workgroups % units < units / 10


DATA = f"conv-bwd-data --n 2 --c 72 --k 128 --input 16x8 {SAME}"
WEIGHT = f"conv-bwd-weight --n 2 --c 72 --k 128 --input 16x8 {SAME} --layout nhwc"
TILE = "instruction=wgmma,block_m=64,block_n=64,block_k=64"


@pytest.mark.parametrize(
    ("problem", "keys"),
    [
        (f"{DATA} --layout nhwc --stride 2x3", "splits=1"),
        (f"{DATA} --layout nhwc --dilation 2x1", "splits=4"),
        (f"{DATA} --layout nhwc --stride 2 --groups 2", "variant=shuffled"),
        (f"{DATA} --epilogue bias,residual", "variant=staged,splits=1"),
        (f"{DATA} --epilogue bias,residual", "variant=staged,splits=2"),
        (WEIGHT, "splits=1"),
        (WEIGHT, "splits=3"),
    ],
)
def test_the_tile_program_for_wgmma_is_right(compute, tmp_path, problem, keys):
    """The emulator runs no PTX, but does run the same tile program once it loses its schedules."""
    program = compile_for("sm_90a", f"{problem} --schedule {TILE},{keys}", "--emit tile -o -")
    program = re.sub(r"(attributes \{(tile.target|ck.schedule)|schedule \{).*?\}", "", program)
    (tmp_path / "wgmma.mlir").write_text(program)
    *inputs, result = re.findall(r"%(\w+): !tile.ptr", program)
    # With small integers, the order of the sums does not matter.
    data = " ".join(f"--init {name}=integers:-2,2" for name in inputs)
    *arrays, expected = compute(f"{problem} {data}", " ".join([*inputs, result]))
    given = dict(zip(inputs, arrays, strict=True))
    ours = compute(f"{tmp_path}/wgmma.mlir --target gfx942", result, emulate, **given)
    np.testing.assert_array_equal(ours, expected)
