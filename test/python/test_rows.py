"""The operators over rows, and their gradients, against PyTorch in float64."""

import ckc
import numpy as np
import pytest

torch = pytest.importorskip("torch")
functional = torch.nn.functional


def normal(*shape, last=False):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))
    return x.contiguous(memory_format=torch.channels_last) if last else x


def listed(results):
    return [*results] if isinstance(results, tuple) else [results]


def compare(ours, theirs, *inputs):
    """Compares the results, and the gradients of a random weighting of them."""
    found = []
    for function, dtype in (ours, torch.float32), (theirs, torch.float64):
        leaves = [x.to(dtype).detach().requires_grad_() for x in inputs]
        results = listed(function(*leaves))
        loss = sum((y * normal(*y.shape)).sum() for y in results if y.requires_grad)
        found.append([*results, *torch.autograd.grad(loss, leaves)])
    torch.testing.assert_close(*found, check_dtype=False, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("shape", [(5, 1), (2, 3, 781), (2, 40000), (0, 8)])
def test_layer_norm(shape):
    n = shape[-1]
    compare(
        lambda x, w, b: ckc.layer_norm(x, n, w, b),
        lambda x, w, b: functional.layer_norm(x, [n], w, b),
        normal(*shape) + 3, normal(n), normal(n + 1)[1:],
    )  # fmt: skip


def test_rms_norm_with_a_residual_and_odd_strides():
    compare(
        lambda x, r, w: ckc.rms_norm(x, (6, 10), w, 1e-3, residual=r, return_sum=True),
        lambda x, r, w: (functional.rms_norm(x + r, (6, 10), w, 1e-3), x + r),
        normal(10, 7, 6).permute(1, 2, 0), normal(7, 6, 20)[..., ::2], normal(6, 10),
    )  # fmt: skip


@pytest.mark.parametrize("last", [False, True])
def test_group_and_batch_norm(last):
    inputs = normal(3, 20, 7, 9, last=last), normal(20), normal(21)[1:]
    compare(
        lambda x, w, b: ckc.group_norm(x, 4, w, b),
        lambda x, w, b: functional.group_norm(x, 4, w, b),
        *inputs,
    )
    for training in True, False:

        def run(module, x, w, b, training=training):
            running = normal(20).to(x.dtype), normal(20).to(x.dtype).exp()
            return module.batch_norm(x, *running, w, b, training, 0.3), *running

        compare(lambda *x: run(ckc, *x), lambda *x: run(functional, *x), *inputs)


@pytest.mark.parametrize(
    ("shape", "dim"), [((4, 781), -1), ((3, 50, 7), 1), ((70000,), 0), ((), 0)]
)
@pytest.mark.parametrize("log", [False, True])
def test_softmax(shape, dim, log):
    theirs = torch.log_softmax if log else torch.softmax
    compare(lambda x: ckc.softmax(x, dim, log=log), lambda x: theirs(x, dim), normal(*shape))


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("max", (3, 2, 1)),
        ("max", ((2, 3), None, 0, (2, 1), True, True)),
        ("avg", (3, 2, 1)),
        ("avg", ((4, 2), (3, 2), 1, True, False)),
        ("avg", (2, None, 0, True)),
    ],
)
def test_pooling(name, options, last):
    ours, theirs = getattr(ckc, f"{name}_pool"), getattr(functional, f"{name}_pool2d")
    compare(
        lambda x: ours(x, *options), lambda x: theirs(x, *options), normal(2, 8, 11, 13, last=last)
    )


def test_reductions_and_permutation():
    x = normal(5, 33, 18).numpy()
    np.testing.assert_allclose(ckc.reduce(x, "mean", (0, 2)), x.mean((0, 2)), atol=1e-6)
    np.testing.assert_allclose(ckc.reduce(x, "norm2"), np.linalg.norm(x), rtol=1e-5)
    values, indices = ckc.reduce(x, "max", 1, keepdim=True, return_indices=True)
    np.testing.assert_array_equal(values, x.max(1, keepdims=True))
    np.testing.assert_array_equal(indices, x.argmax(1, keepdims=True))
    for each in x, x > 0, x.view(np.int64):
        moved = ckc.permute(each, (2, 0, 1))
        np.testing.assert_array_equal(moved, each.transpose(2, 0, 1))
        assert moved.flags.c_contiguous


def test_quantization_fills_the_type():
    x = normal(6, 200)
    y, scale = ckc.rms_norm(x, 200, epilogue="silu", quantize=torch.int8, quantize_block=128)
    exact = functional.silu(functional.rms_norm(x, [200]))
    peaks = torch.stack([part.abs().amax(1) for part in exact.split(128, 1)], 1)
    torch.testing.assert_close(scale, peaks / 127)
    assert (y - exact / scale.repeat_interleave(128, 1)[:, :200]).abs().max() <= 0.501


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ckc.layer_norm(x, 5), "does not end in"),
        (lambda x: ckc.layer_norm(x, 6, x[0, :5]), "'weight' has shape"),
        (lambda x: ckc.group_norm(x, 4), "must divide"),
        (lambda x: ckc.softmax(x, 2), "has 2 axes"),
        (lambda x: ckc.rms_norm(x.requires_grad_(), 6, quantize="i8"), "requires a gradient"),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises(ckc.InputError, match=message):
        call(normal(4, 6))
