"""Operators whose sizes are named, or vary from call to call."""

import ckc
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from ckc import TensorSpec, tile
from ckc._symbolic import Symbolic
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    ckc._generalize._families.clear()
    ckc._dispatch._calls.clear()
    ckc._compiled._load.cache_clear()


def close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=2e-4)


W, FILTER, CACHE = torch.randn(24, 16), torch.randn(4, 3, 3, 3), torch.randn(2, 2, 64, 16)


def gemm_with_a_function(n):
    x, skip = torch.randn(2, n, 24), torch.randn(2, n, 16)
    result = ckc.gemm(x, W, epilogue=lambda acc, skip: tile.relu(acc) + skip, skip=skip)
    return result, F.relu(x @ W) + skip


def scores(n):
    q, k = torch.randn(2, 3, 16), torch.randn(2, n, 16)
    return ckc.gemm(q, k.mT), q @ k.mT


def decode(n):
    q, k, mask = torch.randn(2, 4, 1, 16), CACHE[:, :, :n], torch.rand(2, 1, 1, n) < 2
    expected = F.scaled_dot_product_attention(q, k, k, mask, enable_gqa=True)
    return ckc.attention(q, k, k, mask, enable_gqa=True), expected


def alibi(n):
    q, at = torch.randn(1, 2, n, 16), torch.arange(n)
    result = ckc.attention(q, q, q, score_mod=lambda s, b, h, i, j: s - 0.1 * abs(i - j))
    return result, F.scaled_dot_product_attention(q, q, q, -0.1 * (at[:, None] - at).abs())


def images(n):
    x, out = torch.randn(n, 3, 6, 5), torch.empty(n, 4, 2, 2)
    return ckc.conv(x, FILTER, stride=2, out=out), F.conv2d(x, FILTER, stride=2)


def norm(n):
    x, skip = torch.randn(2, 3, n, 16)
    return ckc.rms_norm(x, 16, W[0], residual=skip), F.rms_norm(x + skip, [16], W[0])


def softmax(n):
    x = torch.randn(3, n)
    return ckc.softmax(x), x.softmax(-1)


@pytest.mark.parametrize(
    "call", [gemm_with_a_function, scores, decode, alibi, images, norm, softmax]
)
def test_after_three_lengths_no_new_one_compiles(call, compiles):
    for length in 20, 21, 22, 23, 2, 3, 16, 32, 61, 20:
        close(*call(length))
    assert len(compiles) == 3


def test_the_layers_of_a_model_keep_their_fixed_sizes(compiles):
    for columns in 8, 16, 24, 32:
        ckc.gemm(torch.randn(5, 8), torch.randn(8, columns))
    assert len(compiles) == 4
    assert not any(b"size_0" in text for text in compiles)


def test_a_wrong_shape_is_refused_by_a_program_with_open_sizes():
    w = FILTER[..., 0]
    for width in 9, 12, 17:
        x = torch.randn(1, 3, width)
        close(
            ckc.conv(x, w, stride=2, out=torch.empty(1, 4, (width - 1) // 2)),
            F.conv1d(x, w, stride=2),
        )
    with pytest.raises(ckc.InputError, match="the result has"):
        ckc.conv(torch.randn(1, 3, 30), w, stride=2, out=torch.empty(1, 4, 15))


def test_a_program_with_open_sizes_is_not_used_for_other_numbers():
    for rows in range(2, 6):
        x = torch.randn(rows, 24)
        close(ckc.gemm(x, W), x @ W)
    close(ckc.gemm(x[1:], W, bias=100.0), x[1:] @ W + 100)


def test_blocks_of_a_length_that_varies_get_their_scales():
    for length in 12, 16, 20, 25:
        x = torch.randn(2, 4, length)
        _, scales = ckc.group_norm(x, 2, quantize="int8", quantize_block=8)
        rows = F.pad(F.group_norm(x, 2).view(2, 2, -1), (0, -2 * length % 8))
        close(scales, rows.unflatten(-1, (-1, 8)).abs().amax(-1) / 127)


def test_pooling_has_its_gradient_at_every_batch_size():
    for batch in 2, 3, 4, 5:
        x = torch.randn(batch, 2, 4, 4, requires_grad=True)
        results = ckc.max_pool(x, (2, 2)), F.max_pool2d(x, 2)
        close(*(torch.autograd.grad(y.square().sum(), x) for y in results))


def test_a_call_keeps_its_program(compiles):
    for rows in 2, 3, 4, 2:
        ckc._dispatch._calls.clear()
        ckc._compiled._load.cache_clear()
        ckc.gemm(torch.randn(rows, 24), W)
    assert compiles[3] == compiles[0] != compiles[2]


def test_named_sizes():
    def spec(*shape):
        return TensorSpec(shape, "f32")

    gemm = ckc.compile(ckc.gemm, spec("batch", "t", 24), W, bias=spec(16), epilogue="relu")
    conv = ckc.compile(ckc.conv, spec("n", 3, "h", 7), FILTER, stride=2)
    attention = ckc.compile(ckc.attention, spec(2, "t", 16), *[spec(2, "s", 16)] * 2)
    layer_norm = ckc.compile(ckc.layer_norm, spec("rows", 16), 16)
    for n, t in (1, 3), (3, 40):
        x, image, k = torch.randn(n, t, 24), torch.randn(n, 3, t, 7), torch.randn(2, n, 16)
        close(gemm(x, W, W[0]), F.relu(x @ W + W[0]))
        close(conv(image, FILTER), F.conv2d(image, FILTER, stride=2))
        q = torch.randn(2, t, 16)
        close(attention(q, k, k), F.scaled_dot_product_attention(q, k, k))
        close(layer_norm(q[0], eps=1e-5), F.layer_norm(q[0], [16]))
    with pytest.raises(ckc.InputError, match="filter is larger"):
        conv(torch.randn(1, 3, 2, 7), FILTER)


@pytest.mark.parametrize(
    ("operator", "shapes", "message"),
    [
        (ckc.gemm, [("m", "k"), ("j", 8)], "inner sizes differ"),
        (ckc.gemm, [("a", 8), (8, 8)], "both a size and an argument"),
        (ckc.gemm, [("2 * m", 8), (8, 8)], "must be a name"),
        (ckc.attention, [(4, "d")] * 3, "pass a scale"),
        (ckc.conv, [(1, 2, 9), (2, 2, "taps")], "must be fixed"),
    ],
)
def test_names_that_cannot_hold_are_refused(operator, shapes, message):
    with pytest.raises(ckc.InputError, match=message):
        ckc.compile(operator, *(TensorSpec(each, "f16") for each in shapes))


def test_a_norm_writes_to_out():
    x, out = np.float32([[1, 2, 6]]), np.zeros((1, 6), np.float32)
    ckc.rms_norm(x, 3, out=out[:, ::2])
    np.testing.assert_allclose(out[:, ::2], x / np.sqrt(41 / 3), rtol=1e-5)
    assert not out[:, 1::2].any()


@settings(derandomize=True, max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from("*+/"), st.sampled_from(["m", "n", 1, 2, 6])), max_size=6)
)
def test_a_symbolic_size_has_the_value_of_its_formula(steps):
    values = {"m": 7, "n": 12}
    size, expected = Symbolic.named("m", 7), 7
    for op, operand in steps:
        number = values.get(operand, operand)
        other = Symbolic.named(operand, number) if operand in values else operand
        if op == "/" and isinstance(size, Symbolic):
            size, expected = size // other, expected // number
        elif op != "/":
            size, expected = (
                (size * other, expected * number)
                if op == "*"
                else (size + other, expected + number)
            )
    assert ckc._native.evaluate(str(size), values) == expected
