"""How row operators hold a row: read once, copied among lanes and waves, or updated in place."""

import json

import pytest

from tools import call, verify

QUANTIZED = "--quantize --out-dtype i8 --quantize-block"


@pytest.mark.parametrize("target", ["gfx942", "gfx1030"])
def test_lanes_with_one_element_each_agree_on_a_sum_of_squares(target):
    # Waves that hold copies all write their sums to LDS, where different bits are a race.
    verify(
        f"layer-norm --m 64 --n 16 --dtype f32 {QUANTIZED} 128 --schedule block_m=1,waves=8"
        f" --seed 772 --target {target}"
    )


@pytest.mark.parametrize(
    "options",
    [
        "--n 1000 --dtype bf16 {} 128",
        "--n 1000 --dtype f32 {} 32 --dyn all",
        "--n 5000 {} 128 --schedule block_n=512,splits=3",
        "--n 200 --dtype f32 {} 1",
        "--n 1 --dtype f32 {} 32",
    ],
)
def test_a_residual_is_updated_in_place_beside_block_scales(options):
    verify(f"rms-norm --m 9 {options.format(QUANTIZED)} --residual store --alias residual=sum")


@pytest.mark.parametrize(
    "problem",
    [
        "layer-norm --m 9 --n 200",
        "group-norm --n 2 --c 12 --groups 3 --input 5x5 --layout nhwc",
        "batch-norm --n 3 --c 8 --input 9x9 --layout nhwc --running --alias running_var=new_var",
    ],
)
def test_a_residual_is_added_after_the_norm(problem):
    verify(f"{problem} --residual after --epilogue relu")


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("operator", "inputs"), [("softmax", 1), ("rms-norm", 2), ("layer-norm", 3)]
)
def test_a_row_that_fits_in_registers_is_read_once(operator, inputs, target):
    # With one row, gamma and beta are as large as x.
    problem = f"{operator} --m 1 --n 4096 --dtype f16 --target {target}"
    report = json.loads(call("ck-run", f"{problem} --device emulator --counters --json").stdout)
    assert report["counters"]["global_bytes_read"] == inputs * 4096 * 2
