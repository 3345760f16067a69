"""The gradients of `ckc.gemm`, of epilogues, and of `torch.ops.ckc`, against PyTorch's in f64."""

import functools
import warnings

import ckc
import ckc.torch
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from ckc import tile
from torch.utils.checkpoint import checkpoint

ACTIVATIONS = {name: getattr(F, name) for name in ("relu", "gelu", "silu", "sigmoid", "tanh")}
ACTIVATIONS["gelu_tanh"] = functools.partial(F.gelu, approximate="tanh")


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch._dynamo.reset()


def results(function, inputs, dtype):
    """The result, and its gradients under a weighting that every type holds exactly."""
    leaves = [x.to(dtype, copy=True).requires_grad_() for x in inputs]
    y = function(*leaves)
    weights = torch.randint(-8, 9, y.shape, generator=torch.Generator().manual_seed(1)) / 8
    (y * weights).sum().backward()
    return [y, *(x.grad for x in leaves)]


def compare(ours, theirs, *inputs, dtype=torch.float32, tolerance=1e-5):
    inputs = [(x if torch.is_tensor(x) else torch.randn(x)).to(dtype) for x in inputs]
    found, expected = results(ours, inputs, dtype), results(theirs, inputs, torch.float64)
    for one, other in zip(found, expected, strict=True):
        limit = tolerance * other.abs().max().item()
        torch.testing.assert_close(one.double(), other, rtol=0, atol=limit)
    return found


@pytest.mark.parametrize(
    ("a", "b"),
    [((2, 5, 8), (8, 6)), ((2, 1, 5, 8), (3, 8, 6)), ((8,), (3, 8, 6)), ((8,), (8,))],
)
def test_operands_that_broadcast(a, b):
    compare(ckc.gemm, torch.matmul, a, b, dtype=torch.float16, tolerance=1e-3)


def test_a_weights_gradient_is_one_product_in_the_weights_layout(compiles):
    x, w = torch.randn(3, 7, 9), torch.randn(11, 9, requires_grad=True)
    y = ckc.gemm(x, w.T)
    (dw,) = torch.autograd.grad(y, w, y)
    assert (len(compiles), dw.stride()) == (2, w.stride())
    torch.testing.assert_close(dw, y.flatten(0, 1).T @ x.flatten(0, 1), atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_bias_and_activation(name):
    compare(
        lambda a, b, bias: ckc.gemm(a, b, bias=bias, epilogue=name),
        lambda a, b, bias: ACTIVATIONS[name](a @ b + bias),
        *[(5, 8), (8, 6), (6,)],
    )


@pytest.mark.parametrize(("name", "operator"), [("relu", "conv"), ("silu", "conv_transpose")])
def test_convolution_with_an_activation(name, operator):
    compare(
        lambda *x: getattr(ckc, operator)(*x, stride=2, epilogue=name),
        lambda *x: ACTIVATIONS[name](getattr(F, f"{operator}1d")(*x, stride=2)),
        *[(2, 4, 9), (4, 4, 3), (4,)],
    )


def test_a_function_and_its_tensors():
    keep = torch.rand(5, 8) < 0.7

    def ours(acc, skip, scale, keep, alpha, count):
        z = tile.where(keep, tile.relu(acc) + np.tanh(alpha * acc) / count, -abs(acc))
        return z * tile.silu(scale) + skip**2 + tile.sigmoid(200 * skip)

    def theirs(a, b, bias, scale):
        acc = a @ b + bias
        z = torch.where(keep, acc.relu() + (0.5 * acc).tanh() / 3, -acc.abs())
        return z * F.silu(scale) + a**2 + torch.sigmoid(200 * a)

    def call(a, b, bias, scale):
        fused = {"skip": a, "scale": scale, "keep": keep, "alpha": 0.5, "count": 3}
        return ckc.gemm(a, b, bias=bias, epilogue=ours, **fused)

    compare(call, theirs, (5, 8), (8, 8), (8,), (5, 1))


def test_a_function_is_differentiated_as_it_was_when_it_was_called():
    a, b, factors = torch.randn(5, 8, requires_grad=True), torch.randn(8, 6), [2.0]
    y = ckc.gemm(a, b, epilogue=lambda acc: acc * factors[0])
    factors[0] = 5.0
    torch.testing.assert_close(torch.autograd.grad(y.sum(), a)[0], 2 * b.sum(1).expand(5, 8))


def test_the_scales_of_a_product_of_integers():
    a, b = torch.randint(-9, 9, (2, 8, 8), dtype=torch.int8)
    compare(
        lambda s: ckc.gemm(a, b, epilogue=lambda acc, s: acc * s, s=s, out_dtype=s.dtype),
        lambda s: a.double() @ b.double() * s,
        (8,),
    )


def test_second_derivatives():
    def norm_of_gradient(multiply):
        def function(*leaves):
            found = torch.autograd.grad(multiply(*leaves).sum(), leaves, create_graph=True)
            return sum(x.square().sum() for x in found)[None]

        return function

    compare(
        norm_of_gradient(lambda a, b, bias: ckc.gemm(a, b, bias=bias, epilogue="silu")),
        norm_of_gradient(lambda a, b, bias: F.silu(a @ b + bias)),
        *[(5, 8), (8, 6), (6,)],
    )


def test_a_wide_result():
    ours = functools.partial(ckc.gemm, out_dtype=torch.float32)
    y, da, _ = compare(ours, torch.matmul, (5, 8), (8, 6), dtype=torch.bfloat16, tolerance=4e-3)
    assert (y.dtype, da.dtype) == (torch.float32, torch.bfloat16)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"out": torch.empty(5, 6)}, "None has one with out"),
        ({"out_dtype": torch.int8}, "a result of torch.int8 has none"),
        ({"epilogue": lambda acc: acc.astype("i32") * acc}, "this part of the epilogue"),
        ({"epilogue": lambda acc, t: acc * t[0], "t": ckc.Table(torch.ones(3))}, "ckc.Table"),
    ],
)
def test_what_has_no_gradient_is_refused(options, words):
    with pytest.raises(ckc.InputError, match=words):
        ckc.gemm(torch.randn(5, 8, requires_grad=True), torch.randn(8, 6), **options)


def python_layers(x, w, bias, matrix):
    y = ckc.gemm(ckc.conv(x, w, bias, padding=1, epilogue="relu"), matrix, epilogue="gelu")
    return ckc.layer_norm(y, 8, epilogue="tanh")


def registered_layers(x, w, bias, matrix):
    y = torch.ops.ckc.conv(x, w, bias, [1], [1], [1], [1], 1, "relu")
    return F.layer_norm(torch.ops.ckc.gemm(y, matrix, None, "gelu"), [8]).tanh()


def pytorchs_layers(x, w, bias, matrix):
    return F.layer_norm(F.gelu(F.conv1d(x, w, bias, padding=1).relu() @ matrix), [8]).tanh()


SHAPES = (2, 4, 6), (5, 4, 3), (5,), (6, 8)
LAYERS = pytest.mark.parametrize("layers", [python_layers, registered_layers])


@LAYERS
@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing(layers, is_reentrant):
    ours = functools.partial(checkpoint, layers, use_reentrant=is_reentrant)
    compare(ours, pytorchs_layers, *SHAPES)


@LAYERS
def test_autocast(layers):
    ours = torch.autocast("cpu", torch.float16)(layers)
    y, *gradients = compare(ours, pytorchs_layers, *SHAPES, tolerance=1e-2)
    assert (y.dtype, {x.dtype for x in gradients}) == (torch.float16, {torch.float32})


def test_autocast_casts_what_pytorchs_does():
    a, b, image = torch.randn(5, 8), torch.randn(8, 6), torch.randn(1, 2, 4, 4, 4).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        for multiply in ckc.gemm, torch.ops.ckc.gemm:
            torch.testing.assert_close(multiply(a, b.half()), a @ b.half())
        torch.testing.assert_close(ckc.avg_pool(image, 2), F.avg_pool3d(image, 2))
        torch.testing.assert_close(ckc.softmax(image), image.softmax(-1))
        found = ckc.gemm(a, b, out=torch.empty(5, 6))
    torch.testing.assert_close(found, a @ b)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor", "ckc"])
def test_registered_operators_are_compiled(backend):
    ours = torch.compile(registered_layers, backend=backend, fullgraph=True)
    compare(ours, pytorchs_layers, *SHAPES)


def test_registered_operators_are_compiled_under_autocast_and_checkpointing():
    @torch.compile(backend="aot_eager", fullgraph=True)
    def ours(*inputs):
        with torch.autocast("cpu", torch.float16):
            return checkpoint(registered_layers, *inputs, use_reentrant=False)

    assert compare(ours, pytorchs_layers, *SHAPES, tolerance=1e-2)[0].dtype == torch.float16


def test_an_exported_program_trains():
    class Layers(torch.nn.Module):
        forward = staticmethod(registered_layers)

    program = torch.export.export(Layers(), tuple(map(torch.randn, SHAPES)))
    assert "ckc.conv.default" in str(program.graph)
    compare(program.module(), pytorchs_layers, *SHAPES)


@pytest.mark.parametrize("name", ["gemm", "conv"])
def test_opcheck(name):
    x, w, bias, skip = (torch.randn(n, requires_grad=True) for n in [*SHAPES[:3], (2, 5, 6)])
    steps = '[["silu", "acc"], ["mul", "s0", "x0"]]', [skip]
    arguments = {
        "gemm": (torch.randn(5, 4, requires_grad=True), x, bias.detach()[:, None], *steps),
        "conv": (x, w, bias, [1], [1], [1], [1], 1, "relu"),
    }
    found = torch.library.opcheck(getattr(torch.ops.ckc, name), arguments[name])
    assert set(found.values()) == {"SUCCESS"}


@pytest.mark.parametrize("is_compiled", [False, True])
def test_f16_gradients_are_warned_of_once_where_denormals_are_flushed(is_compiled):
    multiply = torch.compile(torch.mm, backend="ckc") if is_compiled else ckc.gemm
    ckc._denormals._warn_once.cache_clear()

    def count(target, dtype, is_backward):
        a, b = (torch.randn(16, 16, dtype=dtype, requires_grad=True) for _ in "ab")
        with warnings.catch_warnings(record=True) as caught, ckc.device("emulator", target):
            warnings.simplefilter("always")
            y = multiply(a, b)
            if is_backward:
                y.backward(y)
        return sum("float16 on gfx90a" in str(each.message) for each in caught)

    calls = [("gfx942", torch.float16, True), ("gfx90a", torch.float32, True)]
    calls += [("gfx90a", torch.float16, is_backward) for is_backward in (False, True, True)]
    assert [count(*call) for call in calls] == [0, 0, 0, 1, 0]
