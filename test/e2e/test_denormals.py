"""gfx90a's matrix instructions flush denormals, and --verify allows for that there alone."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tools import GPU, call, compute, emulate, verify

EXAMPLES = Path(__file__).parents[2] / "examples" / "ir"
# About half of these are denormal in f16.
TINY = "uniform:-0.00012,0.00012"


@pytest.mark.skipif(bool(GPU), reason="the answer depends on the chip")
@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942"])
def test_only_gfx90a_flushes_f16_operands(tmp_path, target):
    random = np.random.default_rng(1)
    a = random.uniform(-1.2e-4, 1.2e-4, (64, 64)).astype(np.float16)
    b = random.uniform(-1000, 1000, (64, 64)).astype(np.float16)
    line = f"gemm --m 64 --n 64 --k 64 --layout mk_kn --out-dtype f32 --target {target}"
    c = compute(tmp_path, line, "c", a=a, b=b)
    if target == "gfx90a":
        a = np.where(abs(a) < 2**-14, 0, a)
    assert_allclose(c, a.astype(np.float64) @ b.astype(np.float64), atol=1e-6)


@pytest.mark.parametrize(
    "line",
    [
        f"gemm --m 40 --n 50 --k 300 --out-dtype f32 --init b={TINY}",
        "gemm --m 40 --n 50 --k 60 --dtype bf16 --init a=normal:0,2e-38 --init b=normal:0,1e30",
        f"conv --n 1 --c 16 --k 16 --input 9x9 --filter 3x3 --out-dtype f32 --init x={TINY}",
        f"conv --n 1 --c 8 --k 8 --groups 8 --input 9x9 --filter 3x3 --init w={TINY}",
        f"attention --seq 40 --dim 32 --init v={TINY}",
        f"attention --seq 40 --dim 32 --init q={TINY} --init k=normal:0,9000",
        "attention --seq 32 --kv-seq 16384 --dim 32 --init q=normal:0,3 --init v=uniform:1,2",
        f"'{EXAMPLES}/classifier.mlir' --set rows=20 --init x={TINY} --init w=normal:0,10",
        f"'{EXAMPLES}/multi_abd.mlir' --set m=20 --set alpha=100 --init a0={TINY} --init a1={TINY}",
    ],
)
def test_a_right_kernel_passes_on_gfx90a(line):
    verify(f"{line} --target gfx90a")


SMALL = "--c 16 --k 16 --input 8 --filter 3"


@pytest.mark.parametrize(
    ("tool", "line", "count"),
    [
        ("ck-run", f"conv-bwd-data {SMALL} --target gfx90a:xnack-", 1),
        ("ck-compile", f"conv-bwd-weight {SMALL} --target gfx942,gfx90a --emit c -o k.c", 1),
        ("ck-compile", "two.problems --target gfx90a --report", 1),
        ("MIOpenDriver", "convfp16 -n 1 -H 4 -W 4 --target gfx90a", 1),
        (
            "ckProfiler",
            "grouped_conv_bwd_data 1 1 0 1 0 0 1 1 1 8 8 3 9 1 1 0 0 --target gfx90a",
            1,
        ),
        # Another chip, another type, no gradient, and no product.
        ("ck-run", f"conv-bwd-data {SMALL} --target gfx942", 0),
        ("ck-run", f"conv-bwd-data {SMALL} --dtype bf16 --target gfx90a", 0),
        ("ck-run", f"conv {SMALL} --target gfx90a", 0),
        ("ck-run", "softmax-bwd --m 4 --n 8 --target gfx90a", 0),
    ],
)
def test_an_f16_gradient_warns_once_where_it_is_flushed(tool, line, count, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CKC_DEVICE", "emulator")
    Path("two.problems").write_text(f"dx: conv-bwd-data {SMALL}\ndw: conv-bwd-weight {SMALL}\n")
    warning = (
        "ckc: warning: the matrix instructions of gfx90a read f16 values below 6.1e-05 as zero, and"
        " gradients are often that small; use bf16, or scale the loss up so that they are larger\n"
    )
    assert call(tool, line).stderr == count * warning


def test_both_ways_out_keep_a_small_gradient(tmp_path):
    def gradient(dy, flags=""):
        line = f"conv-bwd-weight {SMALL} --out-dtype f32 --target gfx90a {flags}"
        return compute(tmp_path, line, "dw", emulate, x=np.ones((16, 8)), dy=np.full((16, 6), dy))

    small, scale = 2.0**-20, 1024
    assert not gradient(small).any()
    assert (gradient(small, "--dtype bf16") == 6 * small).all()
    assert (gradient(scale * small) / scale == 6 * small).all()
