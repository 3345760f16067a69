"""The torch.compile back end: what it takes, what it fuses, and what it leaves."""

import logging
import runpy
from pathlib import Path

import ckc
import ckc.torch
import pytest
import torch
import torch.nn.functional as F
from ckc import tile
from torch import nn
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention

EXAMPLES = Path(__file__).parents[2] / "examples" / "models"
pytestmark = [
    pytest.mark.usefixtures("compiles_whole"),
    pytest.mark.filterwarnings("ignore:flex_attention called without"),
]


def check(function, *inputs, inductor=False, tolerance=1e-4, **options):
    backend = ckc.torch.Backend(inductor=inductor)
    with torch.no_grad():
        actual = torch.compile(function, backend=backend, **options)(*(x.clone() for x in inputs))
        expected = function(*(x.clone() for x in inputs))
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance, check_stride=True)
    return backend


def reasons(backend):
    return dict(backend.left.keys())


def test_bias_norm_and_activation_are_fused(inductor):
    norm = nn.BatchNorm2d(6).eval()
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        tensor.data.uniform_(0.5, 2)
    layers = [nn.Conv2d(3, 6, 3, padding="same"), norm, nn.ReLU6(inplace=True)]
    layers += [nn.Linear(8, 5), nn.GELU("tanh"), nn.GroupNorm(2, 6), nn.SiLU(), nn.RMSNorm(5)]
    backend = check(nn.Sequential(*layers), torch.randn(2, 3, 8, 8), inductor=inductor)
    assert backend.on_ckc == {"conv2d": 1, "linear": 1, "group_norm": 1, "rms_norm": 1}
    assert backend.fused == {"batch_norm": 1, "hardtanh": 1, "gelu": 1, "silu": 1}
    assert not backend.on_pytorch


def test_what_others_need_is_not_fused():
    def function(x, w, tall):
        kept, shared = x @ w, x @ -w
        return kept, F.relu(kept), shared * 2, shared.sum(), (2 * x) @ w + tall

    backend = check(function, torch.randn(3, 4), torch.randn(4, 5), torch.randn(2, 3, 5))
    assert backend.on_ckc == {"matmul": 3}
    assert not backend.fused


@pytest.mark.parametrize(
    "after",
    [
        lambda y, z: torch.add(y, z, alpha=3),
        lambda y, z: torch.rsub(y, z, alpha=2) / (2 + z.abs()[0]),
        lambda y, z: torch.where(y > z, y, 0.5).clamp(max=1),
        lambda y, z: y.clamp_min(-1) ** 3 + y.mul(2).exp().reciprocal(),
        lambda y, z: F.hardswish(y) + F.leaky_relu(y, 0.2),
        lambda y, z: y.half().float() * z,
        lambda y, z: z.add_(y),
        lambda y, z: y.view(2, 3, 5).permute(2, 0, 1) * z[0].view(5, 1, 1),
        lambda y, z: y.T + z.reshape(5, 6),
        lambda y, z: y * (z > 0),
    ],
)
def test_an_epilogue_follows_pytorch(after):
    inputs = torch.randn(6, 4) / 2, torch.randn(4, 5), torch.randn(6, 5)
    assert check(lambda x, w, z: after(x @ w, z), *inputs, tolerance=2e-3).fused


@pytest.mark.parametrize(
    "after",
    [
        lambda y: y.view(torch.int32) + 1,
        lambda y: y.double() + 1,
        lambda y: (y * 100).int() * 0.5,
        lambda y: y.view(2, 3, 5) + torch.arange(3.0)[:, None],
        lambda y: y[:, :2] * y[:, 2:4],
        lambda y: y.T.contiguous().relu(),
        lambda y: y.view(30) + y.T.reshape(30),
        lambda y: ((y > 0) + (y > 1)) * y,
    ],
)
def test_what_an_epilogue_cannot_do_is_still_right(after):
    inputs = (torch.randint(-3, 4, shape).float() for shape in [(6, 4), (4, 5)])
    assert check(lambda x, w: after(x @ w), *inputs).on_ckc == {"matmul": 1}


def test_every_spelling_of_a_product_is_taken(inductor):
    def function(x, w):
        with torch.autocast("cpu", torch.bfloat16):
            mixed = F.linear(x, w)
        return (
            mixed,
            torch.einsum("bij,kj->bik", x, w),
            torch.mv(w, w[0]),
            torch.dot(w[0], w[1]),
            torch.baddbmm(x, x, w.expand(2, -1, -1), beta=0.5, alpha=2),
            torch.addmm(torch.full_like(w, torch.nan), w, w, beta=0),
            F.conv_transpose1d(x, w[:8, :12].view(8, 4, 3), stride=2, output_padding=1),
        )

    inputs = (torch.randint(-3, 4, shape).float() for shape in [(2, 8, 16), (16, 16)])
    taken = check(function, *inputs, inductor=inductor).on_ckc
    assert set(taken) == {"linear", "einsum", "mv", "dot", "baddbmm", "addmm", "conv_transpose1d"}


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("need_weights", [False, True])
def test_multihead_attention(batch_first, need_weights):
    layer = nn.MultiheadAttention(16, 2, batch_first=batch_first).eval()
    padding = torch.arange(6) >= torch.tensor([6, 3, 1, 2, 5, 4])[:, None]

    def function(x):
        return layer(x, x, x, padding, need_weights)

    assert check(function, torch.randn(6, 6, 16)).on_ckc.total() == 3 + need_weights


@pytest.mark.parametrize("norm_first", [False, True])
def test_transformer_encoder_layer(norm_first):
    options = {"activation": "gelu", "batch_first": True, "norm_first": norm_first}
    layer, mask = nn.TransformerEncoderLayer(16, 2, 32, **options).eval(), torch.ones(8, 8).triu(1)
    backend = check(lambda x: layer(x, mask.bool()), torch.randn(2, 8, 16))
    assert backend.on_ckc.total() == 7


def test_attention_keeps_pytorchs_strides(inductor):
    def function(x):
        q = x.transpose(1, 2)
        result = F.scaled_dot_product_attention(q, q, q, is_causal=True)
        return result.transpose(1, 2).view(2, 5, -1)

    assert check(function, torch.randn(2, 5, 3, 8), inductor=inductor).on_ckc.total() == 1


def test_attention_that_pytorch_has_no_kernel_for_is_one_launch():
    inputs = (
        torch.randn(4, 5, 8),
        torch.randn(2, 7, 8),
        torch.randn(2, 7, 3),
        torch.rand(5, 7) < 0.8,
    )
    backend = check(lambda *x: F.scaled_dot_product_attention(*x, enable_gqa=True), *inputs)
    assert (backend.on_ckc, backend.on_pytorch) == ({"scaled_dot_product_attention": 1}, {})


def test_attention_needs_no_copies_and_no_repeated_heads(inductor):
    def function(x, y):
        q, k = x.transpose(1, 2).contiguous(), y.transpose(1, 2)
        k = k[:, :, None, :, :].expand(2, 2, 3, 5, 8).reshape(2, 6, 5, 8)
        return F.scaled_dot_product_attention(q, k, k).transpose(1, 2).contiguous()

    backend = check(function, torch.randn(2, 5, 6, 8), torch.randn(2, 5, 2, 8), inductor=inductor)
    assert not backend.on_pytorch


def test_heads_that_are_repeated_in_another_order_are_not_taken_for_groups():
    def function(q, y):
        k = y[:, None].expand(2, 3, 2, 5, 8).reshape(2, 6, 5, 8)
        return F.scaled_dot_product_attention(q, k, k)

    assert check(function, torch.randn(2, 6, 5, 8), torch.randn(2, 2, 5, 8)).on_ckc


def test_ptx_is_assembled_without_the_driver():
    ptx = ckc.compile("gemm --m 64 --n 64 --k 64", target="sm_90a").code_object
    assert ckc._torch.assembler.assemble(ptx, "sm_90a").startswith(b"\x7fELF")


def test_flex_attention(inductor):
    slopes, table = torch.rand(4), torch.randn(4, 30)
    documents = torch.arange(30) // 11

    def visible(b, h, i, j):
        return (i >= j) & (i - j < 9) & (documents[i] == documents[j])

    def score(x, b, h, i, j):
        return 5 * torch.tanh(x / 5) + slopes[h] * (j - i) + table[h][j - i]

    mask = create_block_mask(visible, None, None, 30, 30, device="cpu")
    inputs = torch.randn(2, 4, 30, 16), torch.randn(2, 2, 30, 16)
    backend = check(
        lambda q, k: flex_attention(q, k, k, score, mask, enable_gqa=True),
        *inputs,
        inductor=inductor,
    )
    assert backend.on_ckc == {"flex_attention": 1}


def test_the_report_gives_a_reason_for_all_that_is_left():
    blocks = BlockMask.from_kv_blocks(
        torch.ones(1, 1, 1).int(), torch.zeros(1, 1, 1, 1).int(), seq_lengths=(4, 4)
    )

    def function(x, wide):
        return (
            x.double() @ x.double().mT,
            F.scaled_dot_product_attention(wide, wide, wide),
            F.linear(x[:, :, :0], x[0, 0]),
            flex_attention(x, x, x, block_mask=blocks),
            x.sort()[0],
        )

    backend = check(function, torch.randn(1, 1, 4, 16), torch.randn(1, 1, 2, 600))
    found = reasons(backend)
    assert found["matmul"] == "CKC does not take float64"
    assert found["scaled_dot_product_attention"] == "its heads are larger than 576"
    assert found["linear"] == "a tensor is empty"
    assert found["flex_attention"] == "its block mask has no mask_mod"
    assert "  1 matmul: CKC does not take float64\n" in backend.report()
    assert "1 sort" in backend.report().splitlines()[-1]


def test_products_of_other_types_stay_on_pytorch(inductor):
    backend = check(lambda a: a @ a @ a[0] @ a[1], torch.randn(4, 4).double(), inductor=inductor)
    assert (backend.on_ckc, backend.on_pytorch) == ({}, {"matmul": 3})


def test_symbolic_sizes_compile_once(compiles):
    def function(x, w, cache):
        keys = torch.cat([cache, F.gelu(F.layer_norm(x, [16]) @ w + x)], 1)[:, None]
        return F.scaled_dot_product_attention(x[:, None], keys, keys)

    compiled, w = torch.compile(function, backend="ckc", dynamic=True), torch.randn(16, 16) / 4
    counts = []
    for batch, new, old in [(3, 8, 8 + 16), (2, 5, 5), (4, 33, 70), (4, 4, 4)]:
        inputs = torch.randn(batch, new, 16), w, torch.randn(batch, old, 16)
        torch.testing.assert_close(compiled(*inputs), function(*inputs), atol=1e-4, rtol=1e-4)
        counts.append(len(compiles))
    assert counts == [3] * 4


def test_a_convolution_of_symbolic_images():
    model = nn.Sequential(nn.Conv2d(8, 8, 3, stride=2), nn.ReLU())
    compiled = torch.compile(model, backend="ckc", dynamic=True)
    with torch.no_grad():
        for shape in (2, 8, 9, 12), (3, 8, 14, 7):
            x = torch.randn(shape)
            torch.testing.assert_close(compiled(x), model(x), atol=1e-4, rtol=1e-4)


def test_a_graph_takes_a_view_that_is_less_aligned_than_the_first():
    compiled, memory = torch.compile(lambda x: x @ x, backend="ckc"), torch.randn(70)
    for start in 0, 1, 4, 1:
        x = memory[start : start + 64].view(8, 8)
        torch.testing.assert_close(compiled(x), x @ x)


def test_products_in_a_branch_are_taken(inductor):
    def function(x, flag):
        return torch.cond(flag, lambda x: x @ x, lambda x: -x @ x, [x])

    assert check(function, torch.randn(4, 4), torch.tensor(False), inductor=inductor).on_ckc


def test_a_view_of_what_was_changed_in_place_reaches_attention_and_norms(inductor):
    def function(q, cache):
        cache[:, :, 3:4] = q
        result = F.scaled_dot_product_attention(q, cache[:, :, :4], cache[:, :, :4])
        result += q
        return F.layer_norm(result.view(-1, 8), [8]).sigmoid(), cache

    inputs = torch.randn(1, 2, 1, 8), torch.randn(1, 2, 6, 8)
    assert check(function, *inputs, inductor=inductor).on_ckc.total() == 2


def test_flex_attentions_integers_have_64_bits():
    def score(x, b, h, i, j):
        return x + (j * 1103515245 + i) % 7 + (i.long() * 2654435761) % 5 * j / 10

    backend = check(lambda q: flex_attention(q, q, q, score), torch.randn(1, 1, 20, 16))
    assert (backend.on_ckc, backend.fused) == ({"flex_attention": 1}, {})


def test_a_region_that_is_called_twice_is_rewritten_once():
    @torch.compiler.nested_compile_region
    def block(x):
        return F.layer_norm(x, [8]).relu().tanh()

    assert check(lambda x: block(block(x) - 0.2), torch.randn(4, 8)).on_ckc == {"layer_norm": 2}


def test_an_operator_that_only_has_an_activations_name_is_not_fused():
    @torch.library.custom_op("ckc_test::silu", mutates_args=())
    def silu(x: torch.Tensor) -> torch.Tensor:
        return x * 5

    silu.register_fake(torch.empty_like)
    assert not check(
        lambda x: torch.ops.ckc_test.silu(F.layer_norm(x, [8])), torch.randn(4, 8)
    ).fused


def test_a_parameter_may_be_of_a_subclass():
    class Marked(nn.Parameter):
        pass

    layer = nn.Linear(4, 4)
    layer.bias = Marked(torch.randn(4))
    assert check(layer, torch.randn(3, 4), inductor=True).on_ckc


def test_what_an_operator_itself_refuses_is_left():
    inputs = (torch.randn(1, heads, 4, 8) for heads in (8, 2, 4))
    backend = check(lambda *x: F.scaled_dot_product_attention(*x, enable_gqa=True), *inputs)
    assert reasons(backend)["scaled_dot_product_attention"].startswith("CKC refuses it: ")


@pytest.mark.parametrize("mode", ["reduce-overhead", "max-autotune"])
def test_modes(mode):
    assert check(lambda x: x @ x, torch.randn(8, 8), inductor=True, mode=mode).on_ckc


@pytest.mark.parametrize(
    ("options", "message"), [({"no_such": 1}, "no_such"), ({"cpp_wrapper": True}, "from Python")]
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(Exception, match=message):
        torch.compile(lambda x: x @ x, backend="ckc", options=options)(torch.randn(8, 8))


def test_with_no_compiler_for_inductor_the_rest_runs_eagerly(caplog):
    options = {"cpp.cxx": ("no-such-compiler",), "fx_graph_cache": False}
    with caplog.at_level(logging.WARNING, "ckc"):
        backend = check(
            lambda x: (x @ x).sinh(), torch.randn(4, 4) / 2, inductor=True, options=options
        )
    assert (backend.on_ckc, backend.on_pytorch) == ({"matmul": 1}, {"sinh": 1})
    assert "Inductor could not compile" in caplog.text
    layer = nn.Linear(4, 3)
    torch.compile(layer, backend="ckc", options=options)(torch.randn(5, 4)).sum().backward()
    assert layer.bias.grad.tolist() == [5, 5, 5]
    caplog.clear()


@ckc.kernel
def scale_rows(x, y, function, factor=2.0, rows=4):
    for row in tile.grid(rows):
        y[row, :] = function(x[row, :]) * factor


@pytest.mark.parametrize("backend", ["ckc", "aot_eager"])
def test_a_kernel_is_part_of_a_full_graph(backend):
    def function(x, total):
        y = torch.zeros_like(x)
        scale_rows(x.expand(5, -1), y, tile.relu)
        scale_rows(y, total[1:], function=tile.exp, factor=0.5, rows=x.shape[0] - 1)
        return y

    x, totals = torch.randn(5, 16), torch.ones(2, 6, 16)
    result = torch.compile(function, backend=backend, fullgraph=True)(x, totals[0])
    torch.testing.assert_close(result, function(x, totals[1]))
    torch.testing.assert_close(result[:4], 2 * x[:4].relu())
    torch.testing.assert_close(totals[0, 1:5], 0.5 * result[:4].exp())


def test_a_kernel_gets_the_closure_of_each_call():
    def times(factor):
        return lambda x: x * factor

    @torch.compile(backend="aot_eager", fullgraph=True)
    def function(x, each):
        y = torch.empty_like(x)
        scale_rows(x, y, each, 1.0)
        return y

    x = torch.randn(4, 16)
    for factor in 2.0, 3.0:
        torch.testing.assert_close(function(x, times(factor)), x * factor)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(
    "name", ["resnet50", "vit_b16", "convnext_t", "efficientnet_b0", "llama", "bert", "whisper"]
)
def test_whole_models_at_small_sizes(name, target):
    from models.catalog import MODELS

    model, run = MODELS[name](True)
    backend = ckc.torch.Backend(inductor=False)
    with torch.no_grad(), ckc.device(target=target):
        actual, expected = run(torch.compile(model, backend=backend, fullgraph=True)), run(model)
    assert (actual - expected).norm() < 1e-4 * expected.norm()
    assert set(reasons(backend).values()) == {ckc._torch.report.NO_KERNEL}


@pytest.mark.parametrize(
    ("script", "options", "counted"),
    [
        ("resnet18.py", "--target gfx1100 --dtype float16", "13 operators ran on CKC: 12 conv2d"),
        ("gpt2.py", "--target gfx942 --tokens 2", "32 operators ran on CKC"),
    ],
)
def test_the_examples(script, options, counted, capsys):
    assert runpy.run_path(str(EXAMPLES / script))["main"](["--small", *options.split()]) == 0
    assert counted in capsys.readouterr().out
