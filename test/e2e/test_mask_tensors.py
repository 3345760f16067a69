"""Attention skips the keys that a mask tensor hides at either end, and gives the same bits."""

import json

import numpy as np
import pytest

from tools import call, compute, refusal, verify

QUERIES, KEYS = 70, 300
ATTENTION = f"attention --batch 2 --heads 4 --seq {QUERIES} --kv-seq {KEYS} --dim 32 --bias tensor"
TILE = "block_m=32,block_n=32"
ROW, KEY = np.ogrid[:QUERIES, :KEYS]
MASKS = {
    "causal": ROW >= KEY,
    "window": abs(KEY - 3 * ROW - 50) < 20,
    "hole": (KEY < 10) | (ROW + 200 < KEY),
    "one score": (ROW == 63) & (KEY == 160),
    "nothing hidden": ROW + KEY >= 0,
    "all hidden": ROW + KEY < 0,
}


def bias_of(is_visible):
    noise = np.random.default_rng(0).standard_normal(is_visible.shape)
    return np.where(is_visible, noise, -np.inf).astype(np.float16)


def assert_same_bits(folder, line, keys, **inputs):
    line += f" --lse --schedule {keys},skip="
    plain, skipping = (compute(folder, line + skip, "o lse", **inputs) for skip in ("none", "ends"))
    np.testing.assert_array_equal(plain[0], skipping[0])
    np.testing.assert_array_equal(plain[1], skipping[1])


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("mask", MASKS)
def test_skipping_changes_no_bit(tmp_path, target, mask):
    line = f"{ATTENTION} --bias-shape 11 --target {target}"
    assert_same_bits(tmp_path, line, f"{TILE},splits=1", bias=bias_of(MASKS[mask][None, None]))


@pytest.mark.parametrize("shape", ["bh", "b1", "1h"])
@pytest.mark.parametrize(
    ("flags", "keys"),
    [
        ("--kv-heads 2", "variant=grouped"),
        ("--mask b:150,0 --soft-cap 5", "variant=single"),
        ("--dyn batch,seq,kv-seq", "variant=single"),
        ("", "splits=3"),
    ],
)
def test_each_entry_and_head_may_have_its_own_mask(tmp_path, shape, flags, keys):
    leading = (2 if "b" in shape else 1, 4 if "h" in shape else 1, 1, 1)
    start = np.random.default_rng(1).integers(0, 200, leading)
    bias = bias_of((start + ROW <= KEY) & (start + ROW + 40 > KEY))
    line = f"{ATTENTION} --bias-shape {shape} {flags} --target gfx942"
    compute(tmp_path, f"{line} --schedule {TILE},{keys},skip=ends", "o", bias=bias)


FUSED = """
!x = !tile.view<2x2x128x32xf16>
!m = !tile.view<2x2x128x128xi8>
tile.func @masked(%q: !tile.ptr<f16>, %k: !tile.ptr<f16>, %v: !tile.ptr<f16>,
                  %mask: !tile.ptr<i8>, %o: !tile.ptr<f16>) {
  %qs = tile.view %q sizes [2, 2, 128, 32] : !x
  %ks = tile.view %k sizes [2, 2, 128, 32] : !x
  %vs = tile.view %v sizes [2, 2, 128, 32] : !x
  %os = tile.view %o sizes [2, 2, 128, 32] : !x
  %rows = tile.view %mask sizes [2, 128] : !tile.view<2x128xi8>
  %heads = tile.repeat %rows dim 1 times [2] : !tile.view<2x128xi8> -> !tile.view<2x2x128xi8>
  %ms = tile.repeat %heads dim 2 times [128] : !tile.view<2x2x128xi8> -> !m
  %scale = arith.constant 0.2 : f32
  %hidden = arith.constant 0xFF800000 : f32
  ck.attention %qs, %ks, %vs into %os scale %scale : !x, !x, !x into !x score(%ms : !m) {
  ^bb0(%score: f32, %flag: i8):
    %zero = arith.constant 0 : i8
    %isSet = arith.cmpi ne, %flag, %zero : i8
    %query = ck.coordinate 2
    %key = ck.coordinate 3
    %isPast = arith.cmpi sge, %query, %key : i32
    %both = arith.andi %isSet, %isPast : i1
    %isNumber = arith.cmpf ord, %score, %score : f32
    %result = arith.select CONDITION, %score, %hidden : f32
    ck.yield %result : f32
  }
}"""


@pytest.mark.parametrize("condition", ["%isSet", "%isPast", "%both"])
def test_a_selection_saves_dots(tmp_path, condition):
    (tmp_path / "k.mlir").write_text(FUSED.replace("CONDITION", condition))
    np.save(tmp_path / "mask.npy", (np.arange(128) < [[20], [70]]).astype(np.int8))
    line = (
        f"{tmp_path}/k.mlir --in mask={tmp_path}/mask.npy --target gfx942 --schedule {TILE},skip="
    )
    plain, skipping = (verify(f"{line}{skip} --counters")["counters"] for skip in ("none", "ends"))
    assert skipping["matrix_operations"] < 0.7 * plain["matrix_operations"]


def test_the_key_is_refused_where_nothing_can_be_skipped(tmp_path):
    (tmp_path / "k.mlir").write_text(FUSED.replace("CONDITION", "%isNumber"))
    for problem in f"{tmp_path}/k.mlir", "attention --seq 64 --dim 32 --bias alibi":
        assert "skip=ends needs" in refusal(f"{problem} --target gfx942 --schedule skip=ends")


def manifest_of(flags):
    line = f"attention --dim 64 --bias tensor {flags} --target sm_90a --manifest -"
    return json.loads(call("ck-compile", line).stdout)


@pytest.mark.parametrize("batch", [8, "dyn"])
def test_a_long_problem_skips_in_a_variant_and_runs_without_a_workspace(batch):
    manifest = manifest_of(f"--batch {batch} --heads 16 --seq 2048")
    assert manifest["workspace_bytes"] == 0
    variant = manifest["variants"][-1]
    assert (str(variant["when"]), len(variant["kernels"])) == ("1", 2)


def test_a_short_problem_has_one_kernel():
    manifest = manifest_of("--heads 12 --seq 256")
    assert len(manifest["kernels"]) == 1
    assert not manifest["variants"]
