"""The packed and sliding variants of the convolution, and when they are the default."""

import json
import re

import pytest

from tools import call, refusal, verify

SAME = "--pad-left 1 --pad-right 1"
DEPTHWISE = "conv --n 2 --c 40 --k 40 --groups 40"
GROUPED = f"conv --n 2 --c 40 --k 40 --groups 5 --input 9x11 --filter 3 {SAME}"
STEM = "conv --n 2 --c 3 --k 16 --input 18x32 --filter 7 --stride 2 --pad-left 3 --pad-right 3"


def chosen(line):
    report = call("ck-compile", f"{line} --report --emit tile -o /dev/null")
    return re.findall(r"variant=(\w+)", report.stdout + report.stderr)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("flags", "box"),
    [
        (f"--input 9x11 --filter 3 {SAME} --epilogue col_scale,bias,silu", "2 4"),
        ("--input 14x14 --filter 7 --pad-left 3 --pad-right 3 --dtype bf16", "4 7"),
        ("--input 14x14 --filter 7 --pad-left 3 --pad-right 3", "1 4"),
        ("--input 15x13 --filter 5 --stride 2 --pad-left 1 --pad-right 2", "2 2"),
        ("--input 15x13 --filter 3x2 --dilation 2x3 --stride 1x2 --dtype i8 --x-dtype u8", "3 2"),
        ("--input 4x5x6 --filter 2x3x3 --w-dtype i8 --dequantize", "2 2"),
        ("--input 70 --filter 4 --pad-left 3 --dtype f32", "1 8"),
        (f"--input 9x11 --filter 3 {SAME} --dyn n,input", "2 4"),
        (f"--input 9x11 --filter 3 {SAME} --epilogue residual --alias residual=y", "2 2"),
    ],
)
def test_depthwise(flags, box, target):
    keys = "lane_height={},lane_width={}".format(*box.split())
    verify(f"{DEPTHWISE} {flags} --layout nhwc --target {target} --schedule {keys}")


@pytest.mark.parametrize("layouts", ["nchw", "nchw --out-layout nhwc", "nhwc", "gnhwc"])
def test_depthwise_with_two_outputs_for_each_channel(layouts):
    line = f"conv --n 2 --c 6 --k 12 --groups 6 --input 9x11 --filter 3 --layout {layouts}"
    assert "variant=sliding" in verify(f"{line} --target gfx942")["schedule"]


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100", "gfx1201"])
@pytest.mark.parametrize(
    "keys", ["lane_height=2,lane_width=4", "pack_groups=2", "pack_groups=5,pack_pixels=3"]
)
def test_groups_that_do_not_fill_the_last_tile(keys, target):
    verify(f"{GROUPED} --layout nhwc --epilogue bias,relu --target {target} --schedule {keys}")


@pytest.mark.parametrize("layouts", ["nhwc", "nchw", "nchw --out-layout nhwc"])
@pytest.mark.parametrize("flags", ["", "--dilation 1x2", "--dyn n", "--dtype i8 --w-dtype u8"])
def test_packed_pixels(layouts, flags):
    verify(f"{STEM} --layout {layouts} {flags} --target gfx942 --schedule pack_pixels=4")


@pytest.mark.parametrize("layouts", ["nhwc", "nchw --out-layout nhwc"])
def test_packed_pixels_let_a_producer_copy_three_channels(layouts):
    keys = "pack_pixels=4,instruction=wgmma"
    line = f"{STEM} --layout {layouts} --target sm_90a --schedule {keys} -o -"
    assert "cp.async.cg" in call("ck-compile", line).stdout


def test_sliding_groups_need_no_lds_and_move_8_bytes_at_a_time():
    line = f"{GROUPED} --layout nhwc --target sm_90a --schedule lane_height=2,lane_width=4 -o -"
    ptx = call("ck-compile", line).stdout
    assert "mma.sync" in ptx
    assert ".shared" not in ptx
    assert set(re.findall(r"(?:ld|st)\.global(\S*)", ptx)) <= {".v2.b32", ".b64"}


def test_depthwise_stages_its_weights_behind_one_barrier():
    keys = "lane_height=2,lane_width=4,block_groups=32,block_m=8"
    line = f"{DEPTHWISE} --input 14x14 --filter 5 --layout nhwc --target sm_90a --schedule {keys}"
    assert call("ck-compile", f"{line} --emit layout -o -").stdout.count("tile.barrier") == 1


LARGE = f"conv --input 56x56 --filter 3 {SAME} --layout nhwc"
FIRST_LAYER = "conv --c 3 --k 64 --input 224x224 --filter 7 --stride 2 --pad-left 3 --pad-right 3"


@pytest.mark.parametrize("images", ["64", "dyn"])
@pytest.mark.parametrize(
    ("line", "variant"),
    [
        (f"{LARGE} --c 96 --k 96 --groups 96", "sliding"),
        (f"{LARGE} --c 256 --k 256 --groups 32", "sliding"),
        (f"{FIRST_LAYER} --layout nhwc", "packed"),
    ],
)
def test_defaults(line, variant, images):
    assert variant in chosen(f"{line} --n {images} --target sm_90a")


@pytest.mark.parametrize(
    ("keys", "variant"),
    [("block_groups=8", "direct"), ("block_m=64", "v4r4"), ("variant=v4r4", "v4r4")],
)
def test_the_keys_of_other_variants_keep_their_meaning(keys, variant):
    line = f"{LARGE} --n 64 --c 256 --k 256 --groups 32 --target sm_90a --schedule {keys}"
    assert set(chosen(line)) == {variant}


@pytest.mark.parametrize("line", [GROUPED, STEM])
def test_a_small_convolution_multiplies_by_no_zeros(line):
    assert set(chosen(f"{line} --layout nhwc --target gfx942")) <= {"v4r4", "direct"}


def test_a_dyn_first_layer_can_do_without_a_workspace(tmp_path):
    path = tmp_path / "stem.json"
    line = f"{FIRST_LAYER} --n dyn --layout nhwc --target sm_90a -o /dev/null --manifest '{path}'"
    call("ck-compile", line)
    assert not int(json.loads(path.read_text()).get("workspace_bytes", 0))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{GROUPED} --schedule variant=v4r4,pack_groups=2", "pack_groups is for variant=packed"),
        (f"{GROUPED} --schedule pack_groups=2,lane_width=2", "lane_width is for variant=sliding"),
        (f"{GROUPED} --schedule variant=sliding,block_n=16", "variant=sliding takes only"),
        (f"{GROUPED} --schedule variant=sliding,block_m=8", "16x16 matrix instruction"),
        (
            "conv --c 256 --k 8 --groups 8 --input 9x9 --filter 3 --schedule variant=sliding",
            "registers",
        ),
        (f"{GROUPED} --dyn filter --schedule variant=sliding", "to be fixed"),
        (f"{GROUPED} --dyn filter --schedule variant=packed", "needs a fixed filter size"),
        (f"{STEM} --dyn stride --schedule pack_pixels=2", "needs a fixed stride"),
        (f"{DEPTHWISE} --input 9 --filter 3 --schedule lane_height=2", "two spatial axes"),
        (f"{DEPTHWISE} --input 9x9 --filter 7 --schedule lane_height=16,lane_width=16", "4096"),
        (f"{DEPTHWISE} --input 9x9 --filter 7 --schedule lane_width=2,block_groups=512", "LDS"),
    ],
)
def test_refusals(line, cause):
    assert cause in refusal(f"{line} --target gfx942")
