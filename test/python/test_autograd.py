"""The gradients of `ckc.conv` and `ckc.conv_transpose` agree with PyTorch's own."""

import ckc
import numpy as np
import pytest
import torch
import torch.nn.functional as F

#: Whether it is transposed, the shapes of x and w, and the options.
CASES = {
    "strided": (False, (2, 6, 9, 8), (10, 6, 3, 3), {"stride": 2, "padding": 1}),
    "depthwise": (False, (2, 8, 11), (16, 1, 4), {"stride": 3, "dilation": 2, "groups": 8}),
    "same": (False, (1, 4, 3, 5, 4), (6, 2, 2, 3, 1), {"padding": "same", "groups": 2}),
    "unbatched": (False, (5, 7, 7), (9, 5, 1, 1), {"stride": 2}),
    "upsampling": (True, (2, 6, 4, 5), (6, 5, 4, 3), {"stride": 2, "output_padding": 1}),
    "far_padding": (True, (2, 4, 5), (4, 3, 2), {"dilation": 4, "output_padding": 3, "groups": 2}),
}


def both(case, dtype, wanted):
    """CKC's result and PyTorch's in f64, each with the tensors that require a gradient."""
    is_transposed, x, w, options = CASES[case]
    name = "conv_transpose" if is_transposed else "conv"
    channels = w[1] * options.get("groups", 1) if is_transposed else w[0]
    torch.manual_seed(1)
    values = {
        n: torch.randn(shape).to(dtype) for n, shape in zip("xwb", (x, w, channels), strict=True)
    }
    for function, own in (getattr(ckc, name), dtype), (getattr(F, f"{name}{len(w) - 2}d"), float):
        leaves = {
            n: each.to(own, copy=True).requires_grad_(n in wanted) for n, each in values.items()
        }
        yield function(*leaves.values(), **options), [leaves[n] for n in wanted]


def check(case, dtype, wanted):
    (ours, our_leaves), (theirs, their_leaves) = both(case, dtype, wanted)
    dy = torch.randn(ours.shape).to(dtype)
    found = torch.autograd.grad(ours, our_leaves, dy)
    expected = torch.autograd.grad(theirs, their_leaves, dy.double())
    for one, other in zip(found, expected, strict=True):
        assert one.dtype == dtype
        torch.testing.assert_close(one.double(), other, rtol=torch.finfo(dtype).eps, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("case", CASES)
def test_gradients_of_the_input_and_the_bias(case):
    check(case, torch.float16, "xb")


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("case", CASES)
def test_gradients_of_the_filter(case):
    check(case, torch.bfloat16, "w")


@pytest.mark.parametrize("case", ["strided", "far_padding"])
def test_second_derivatives(case):
    results = []
    for y, leaves in both(case, torch.float32, "xw"):
        dx, dw = torch.autograd.grad(y.square().sum(), leaves, create_graph=True)
        results.append(torch.autograd.grad(dx.square().sum() + dw.square().sum(), leaves))
    for ours, theirs in zip(*results, strict=True):
        torch.testing.assert_close(ours.double(), theirs, rtol=0, atol=1e-5 * theirs.abs().max())


@pytest.mark.parametrize(("size", "dy"), [(2.0**-10, 2.0**17), (2.0**10, 2.0**-26)])
def test_a_wide_result_keeps_its_gradient_wide(size, dy):
    x, w = (torch.full((1, 1, 1), size, dtype=torch.float16, requires_grad=True) for _ in "xw")
    ckc.conv(x, w, out_dtype=torch.float32).backward(torch.full((1, 1, 1), dy))
    assert x.grad.item() == w.grad.item() == size * dy


def test_backward_runs_on_the_device_of_forward():
    x = torch.randn(1, 16, 20, dtype=torch.float16, requires_grad=True)
    with ckc.device("emulator", "gfx1201") as emulator:
        y = ckc.conv(x, torch.randn(16, 16, 3, dtype=torch.float16))
    before = emulator.counters()["matrix_instructions"]
    y.sum().backward()
    assert emulator.counters()["matrix_instructions"] > before


def test_a_gradient_has_its_tensors_layout():
    x = torch.randn(2, 8, 6, 6).to(memory_format=torch.channels_last).requires_grad_()
    (dx,) = torch.autograd.grad(ckc.conv(x, torch.randn(4, 8, 3, 3)).sum(), x)
    assert dx.stride() == x.stride()


def test_a_number_as_the_bias_leaves_the_gradient():
    x, w = torch.randn(1, 4, 6, requires_grad=True), torch.randn(4, 4, 3)
    (ours,) = torch.autograd.grad(ckc.conv(x, w, np.float32(2)).relu_().sum(), x)
    (theirs,) = torch.autograd.grad((F.conv1d(x, w) + 2).relu().sum(), x)
    torch.testing.assert_close(ours, theirs)


def test_an_empty_batch_gives_the_filter_a_zero_gradient():
    x, w = torch.randn(0, 4, 6, requires_grad=True), torch.randn(4, 4, 3, requires_grad=True)
    dx, dw = torch.autograd.grad(ckc.conv(x, w).sum(), (x, w))
    assert dx.shape == x.shape
    assert dw.equal(torch.zeros_like(w))


def test_a_convolution_into_out_has_no_gradient():
    x, w = torch.randn(1, 4, 6, requires_grad=True), torch.randn(4, 4, 3)
    with pytest.raises(ckc.InputError, match="None has one with out"):
        ckc.conv(x, w, out=torch.empty(1, 4, 4))


@pytest.mark.parametrize(
    ("w", "options", "words"),
    [
        ((3, 4, 3), {}, "must be x's channels"),
        ((4, 4, 3), {"stride": 2, "output_padding": 2}, "below the stride"),
        ((4, 4, 3), {"padding": 4}, "pad less"),
        ((4, 4, 3), {"padding": "same"}, "takes integers"),
    ],
)
def test_conv_transpose_names_what_it_refuses(w, options, words):
    with pytest.raises(ckc.InputError, match=words):
        ckc.conv_transpose(torch.ones(1, 4, 6), torch.ones(w), **options)
