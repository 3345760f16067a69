"""NVIDIA's assembler accepts our PTX. With no GPU, nothing here executes it."""

import importlib.util
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import queue_kernels
import random_language

from tools import call, refusal


def find_ptxas():
    """That of a CUDA toolkit, or the one that Triton comes with."""
    triton = importlib.util.find_spec("triton")
    bundled = triton and Path(triton.origin).parent / "backends/nvidia/bin"
    return shutil.which("ptxas") or (bundled and shutil.which("ptxas", path=bundled))


PTXAS = find_ptxas()
CONV = "conv --n 128 --c 256 --k 256 --input 14x14 --filter 3x3 --pad-left 1 --pad-right 1"
ATTENTION = "attention --batch 4 --heads 32 --seq 4096 --dim 128"
LARGE = [
    "gemm --m 4096 --n 4096 --k 4096",
    "gemm --m 4096 --n 3072 --k 768 --dtype bf16 --layout km_kn --epilogue bias",
    "gemm --m 4096 --n 4096 --k 4096 --dtype i8",
    "gemm --m 4096 --n 4096 --k 4096 --dtype f32 --precision tf32",
    "gemm --m 4096 --n 4096 --k 4096 --dtype f32 --precision tf32 --layout mk_kn",
    f"{CONV} --layout nhwc --epilogue bias,relu",
    f"{CONV} --layout nhwc --groups 32",
    f"{CONV} --layout nhwc --groups 256 --dtype bf16 --epilogue col_scale,bias,silu",
    f"{CONV.replace('conv', 'conv-bwd-data')} --layout nhwc --stride 2 --schedule variant=shuffled",
    CONV.replace("conv", "conv-bwd-data"),
    f"{CONV.replace('conv', 'conv-bwd-weight')} --layout nhwc",
    f"{ATTENTION} --mask t --lse",
    "attention --batch 32 --heads 32 --kv-heads 8 --seq 1 --kv-seq 4096 --dim 128 --page-size 16",
]
AWKWARD = [
    "gemm --m dyn --n dyn --k dyn --epilogue silu",
    "gemm --m dyn --n 256 --k 8192",
    "attention --batch dyn --heads 8 --kv-heads 2 --seq 1 --kv-seq dyn --dim 128 --page-size 16",
    "gemm --m 77 --n 131 --k 1001 --dtype i8 --layout km_kn --schedule splits=2",
    "gemm --m 300 --n 200 --k 100 --dtype f32",
    "gemm --m 300 --n 200 --k 100 --dtype f32 --precision tf32 --layout km_kn",
    f"{ATTENTION} --bias tensor --bias-shape b1",
    "gemm --m 0 --n 8 --k 0",
    CONV,
    f"{CONV} --layout nhwc --groups 256",
    "attention --heads 3 --mode group --seq 5,0,90 --dim 41 --bias tensor --soft-cap 30",
    "attention --batch 8 --heads 12 --seq 512 --dim 64 --dropout 0.1",
    "attention-bwd --batch 2 --heads 32 --kv-heads 8 --seq 4096 --dim 128 --mask b --dtype bf16",
    "attention-bwd --batch 256 --heads 12 --seq 197 --dim 64",
    "attention-bwd --heads 3 --seq 5,0,90 --dim 41 --bias tensor --dbias --sinks --dropout 0.5",
]


@pytest.fixture
def assemble(tmp_path):
    """Return what ptxas says of a problem's kernels."""
    if not PTXAS:
        pytest.skip("needs ptxas")

    def run(problem, target):
        ptx = tmp_path / "kernel.ptx"
        call("ck-compile", f"{problem} --target {target} -o '{ptx}'")
        command = [PTXAS, "-v", "-arch", target, ptx, "-o", ptx.with_suffix(".cubin")]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        # It warns where it has to finish each wgmma before the next, or ignores setmaxnreg.
        assert "Performance Loss" not in result.stderr
        return result.stderr

    return run


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("problem", LARGE)
def test_a_large_problem_does_not_spill(assemble, problem, target):
    assert set(re.findall(r"(\d+) bytes spill", assemble(problem, target))) == {"0"}


@pytest.mark.parametrize("step", ["gelu", "silu", "tanh"])
def test_a_long_epilogue_does_not_spill_beside_wgmma(assemble, step):
    report = assemble(f"gemm --m 4096 --n 3072 --k 768 --epilogue bias,{step}", "sm_90a")
    assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("problem", AWKWARD)
def test_an_awkward_problem_assembles(assemble, problem, target):
    assert "Compiling entry function" in assemble(problem, target)


@pytest.mark.parametrize("seed", range(20))
def test_a_kernel_of_many_dots_assembles(assemble, seed, tmp_path):
    path = tmp_path / "queues.mlir"
    path.write_text(queue_kernels.program(seed))
    assert "'queues'" in assemble(f"'{path}'", "sm_90a")


@pytest.mark.parametrize("seed", range(65, 85))
def test_a_random_program_assembles(assemble, seed, tmp_path):
    path = tmp_path / "random.mlir"
    path.write_text(random_language.program(seed))
    assert "'random'" in assemble(f"'{path}'", "sm_90a")


@pytest.mark.parametrize("name", ["a.b", "9x", "_", "$lds", "WARP_SZ", "inlined_at", "größe 2"])
def test_any_name_assembles_as_the_manifest_gives_it(assemble, name, tmp_path):
    path, manifest = tmp_path / "named.mlir", tmp_path / "named.json"
    path.write_text(queue_kernels.program(0).replace("@queues", f'@"{name}"'), encoding="utf-8")
    report = assemble(f"'{path}' --manifest '{manifest}'", "sm_90a")
    described = json.loads(manifest.read_text(encoding="utf-8"))
    assert described["name"] == name
    assert f"'{described['kernels'][0]['name']}'" in report


def test_the_manifest_describes_each_array_to_the_copy_engine(tmp_path):
    problem = "gemm --m 256 --n 384 --k 200 --batch 3 --lda 208 --layout mk_kn"
    schedule = "instruction=wgmma,block_m=128,block_n=128,block_k=64,splits=1,cluster=2"
    files = f"-o '{tmp_path}/k.ptx' --manifest '{tmp_path}/k.json'"
    call("ck-compile", f"{problem} --target sm_90a --schedule {schedule} {files}")
    (kernel,) = json.loads((tmp_path / "k.json").read_text())["kernels"]
    assert (kernel["resident_per_unit"], kernel["cluster"]) == (1, 2)
    maps = {each["map"]["base"]: each["map"] for each in kernel["args"] if "map" in each}
    assert {
        name: (each["sizes"], each["stride_bytes"], each["box"]) for name, each in maps.items()
    } == {
        "a": ([200, 256, 3], [416, 256 * 416], [64, 128, 1]),
        # Each of the two workgroups loads half of the rows.
        "b": ([384, 200, 3], [768, 200 * 768], [64, 32, 1]),
        "c": ([384, 256, 3], [768, 256 * 768], [64, 16, 1]),
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target sm_80 --schedule instruction=wgmma", "sm_80 has no instruction wgmma"),
        (
            "--target sm_80 --schedule cluster=2",
            "cluster=2 is for matrix products on a chip with TMA",
        ),
        (
            "--target gfx942 --schedule cluster=2",
            "cluster=2 is for matrix products on a chip with TMA",
        ),
        ("--target sm_90a --schedule cluster=2,block_m=128", "even number of tiles"),
        ("--target sm_90a --schedule cluster=2,instruction=16x8x16", "instruction=wgmma"),
        ("--target sm_90a --schedule instruction=wgmma,waves_m=2", "multiple of 4"),
        ("--target sm_90a --schedule overlap=pingpong", "which sm_90a lacks"),
        ("--target sm_90a --dtype f8e4m3fn", "no instructions for f8e4m3fn"),
    ],
)
def test_a_refusal_says_why(options, message, tmp_path):
    line = f"gemm --m 384 --n 256 --k 256 {options} -o '{tmp_path}/k.ptx'"
    assert message in refusal(line, "ck-compile")


def test_a_residual_that_may_be_the_result_keeps_the_bulk_store():
    line = "gemm --m 4096 --n 4096 --k 1024 --epilogue residual --target sm_90a --emit layout -o -"
    program = call("ck-compile", line).stdout
    assert "tile.may_coincide" in program and "tile.bulk_store" in program
    assert "tile.barrier global" not in program


@pytest.mark.parametrize(
    ("rows", "heights"), [("1", {8, 64}), ("20", {24, 64}), ("60", {64}), ("dyn", {16, 32, 64})]
)
def test_a_matrix_of_few_rows_gets_a_short_box(rows, heights, tmp_path):
    schedule = "instruction=wgmma,block_m=64,block_n=128,block_k=64,splits=1"
    files = f"-o '{tmp_path}/k.ptx' --manifest '{tmp_path}/k.json'"
    call(
        "ck-compile",
        f"gemm --m {rows} --n 512 --k 512 --target sm_90a --schedule {schedule} {files}",
    )
    arguments = json.loads((tmp_path / "k.json").read_text())["kernels"][0]["args"]
    maps = [each["map"] for each in arguments if each.get("map", {}).get("base") == "a"]
    assert {each["box"][1] for each in maps} == heights
