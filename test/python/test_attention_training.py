"""Attention that needs a gradient or has dropout, under the torch.compile back end."""

import re

import ckc.torch
import pytest
import torch
import torch.nn.functional as F
from attention_reference import assert_agree, check, outcome, reference
from torch import nn
from torch._inductor.utils import run_and_get_code
from torch.nn.attention import flex_attention as flex
from torch.utils.checkpoint import checkpoint

BOTH = {"scaled_dot_product_attention": 1, "attention_backward": 1}
pytestmark = pytest.mark.usefixtures("compiles_whole")


def compiled(function, inductor=False, **options):
    backend = ckc.torch.Backend(inductor=inductor)
    return torch.compile(function, backend=backend, fullgraph=True, **options), backend


def grouped(q, k, v, mask=None):
    """As transformers calls it."""
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    batch, heads, rows, size = k.shape
    k = (
        k[:, :, None, :, :]
        .expand(batch, heads, 2, rows, size)
        .reshape(batch, 2 * heads, rows, size)
    )
    v = v.repeat_interleave(2, dim=1)
    out = F.scaled_dot_product_attention(q.contiguous(), k, v.contiguous(), attn_mask=mask)
    out = out.reshape(batch, -1, q.shape[2], size).transpose(1, 2).contiguous()
    return -out.flatten(2)


def grouped_inputs(batch=2, queries=5, keys=7):
    q, (k, v) = torch.randn(batch, queries, 4, 8), torch.randn(2, batch, keys, 2, 8)
    return q, k.clone(), v.clone(), torch.randn(queries, keys)


def test_neither_graph_copies_or_repeats_anything():
    function, backend = compiled(grouped)
    check(function, grouped, *grouped_inputs())
    assert (backend.on_ckc, backend.on_pytorch) == (BOTH, {"neg": 2})


def test_symbolic_sizes_compile_once_under_inductor(compiles):
    function, backend = compiled(grouped, inductor=True, dynamic=True)
    _, graphs = run_and_get_code(check, function, grouped, *grouped_inputs(3, 5, 7))
    check(function, grouped, *grouped_inputs(5, 11, 40))
    assert len(compiles) == len(graphs) == 2
    # Inductor's only kernel in each graph is the negation.
    assert [len(re.findall(r"^cpp_fused\w+ =", code, re.M)) for code in graphs] == [1, 1]
    assert backend.on_ckc == dict.fromkeys(BOTH, 2)


def test_a_copy_stays_if_its_source_changes():
    def function(q, k):
        k = k * 1
        repeated = k.repeat_interleave(2, dim=1)
        k.mul_(3)
        return F.scaled_dot_product_attention(q, repeated, repeated), k

    check(compiled(function)[0], function, torch.randn(1, 4, 5, 8), torch.randn(1, 2, 5, 8))


def test_a_copy_stays_if_it_stops_the_gradient():
    def function(q, k):
        with torch.no_grad():
            keys = k.repeat_interleave(2, dim=1)
        return F.scaled_dot_product_attention(q, keys, k.repeat_interleave(2, dim=1))

    check(compiled(function)[0], function, torch.randn(1, 4, 5, 8), torch.randn(1, 2, 5, 8))


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_one_query_head_is_broadcast_to_repeated_heads(needs_gradient):
    def function(q, k):
        k = k[:, :, None].expand(1, 2, 2, 5, 8).reshape(1, 4, 5, 8)
        return F.scaled_dot_product_attention(q, k, k)

    ours, backend = compiled(function)
    tensors = [torch.randn(1, heads, 5, 8, requires_grad=needs_gradient) for heads in (1, 2)]
    torch.testing.assert_close(ours(*tensors), function(*tensors))
    assert backend.on_ckc == {"scaled_dot_product_attention": 1}


def test_attention_inside_a_transform():
    def loss(q):
        out = F.scaled_dot_product_attention(q.contiguous(), q, q)
        return out.transpose(1, 2).contiguous().flatten(2).square().sum()

    gradient, q = torch.func.grad(loss), torch.randn(1, 2, 5, 8)
    torch.testing.assert_close(compiled(gradient)[0](q), gradient(q))


def test_a_copy_that_is_returned_may_be_changed():
    def function(q):
        return F.scaled_dot_product_attention(q, q, q).transpose(1, 2).contiguous().flatten(2)

    ours, q = compiled(function)[0], torch.randn(1, 4, 5, 8)
    check(lambda q: ours(q).mul_(2), lambda q: function(q) * 2, q)


def test_checkpointing_under_autocast():
    def function(*tensors):
        with torch.autocast("cpu", torch.bfloat16):
            return checkpoint(lambda *x: grouped(*x).tanh(), *tensors, use_reentrant=False)

    function, backend = compiled(function)
    check(function, lambda *x: grouped(*x).tanh(), *grouped_inputs()[:3], tolerance=3e-2)
    assert backend.on_ckc == BOTH | {"scaled_dot_product_attention": 2}
    assert not backend.on_pytorch.keys() & {"repeat_interleave", "reshape", "clone", "sum"}


@pytest.mark.parametrize(("inductor", "recomputes"), [(False, False), (True, True)])
def test_both_graphs_drop_the_same_scores(inductor, recomputes):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, dropout_p=0.5)

    def twice(*x):
        calls = (
            checkpoint(attend, *x, use_reentrant=False) if recomputes else attend(*x) for _ in "ab"
        )
        return tuple(calls)

    # With the identity for values, the results show the probabilities that were kept.
    tensors = *torch.randn(2, 1, 2, 8, 8), torch.eye(8).repeat(1, 2, 1, 1)
    function, backend = compiled(twice, inductor)
    found = outcome(function, tensors)
    kept = [x != 0 for x in found[:2]]

    def theirs(q, k, v):
        return tuple(((q @ k.mT / 8**0.5).softmax(-1) * each * 2) @ v for each in kept)

    assert_agree(found, outcome(theirs, tensors, torch.float64), 2e-5)
    assert 0.3 < kept[0].float().mean() < 0.7 and not kept[0].equal(kept[1])
    assert backend.on_ckc["attention_backward"] == 2
    assert not outcome(function, tensors)[0].equal(found[0])


def test_dropout_with_no_gradient():
    function, backend = compiled(lambda q: F.scaled_dot_product_attention(q, q, q, dropout_p=0.5))
    q = torch.randn(1, 2, 8, 8)
    torch.manual_seed(1)
    found = function(q)
    torch.manual_seed(1)
    torch.testing.assert_close(found, ckc.attention(q, q, q, dropout_p=0.5))
    assert backend.on_ckc == {"scaled_dot_product_attention": 1}


def test_multihead_attention():
    layer, x = nn.MultiheadAttention(16, 2, batch_first=True), torch.randn(2, 5, 16)
    padding = torch.arange(5) >= torch.tensor([[5], [3]])

    def function(x):
        return layer(x, x, x, key_padding_mask=padding, need_weights=False)[0]

    ours, backend = compiled(function)
    assert_agree(outcome(ours, [x]), outcome(function, [x]), 2e-5)
    assert backend.on_ckc["attention_backward"] == 1


@pytest.fixture
def flex_on_the_cpu(monkeypatch):
    """PyTorch refuses the gradient of `flex_attention` on the CPU, before any back end sees it."""
    monkeypatch.setattr(flex, "_validate_device", lambda *_: None)


def test_flex_attention(flex_on_the_cpu):
    slopes = torch.rand(4)

    def score_mod(score, b, h, i, j):
        return 5 * torch.tanh(score / 5) + slopes[h] * (j - i)

    mask = flex.create_block_mask(lambda b, h, i, j: i >= j, 2, None, 9, 9, device="cpu")

    def ours(q, k, v):
        options = {"enable_gqa": True, "return_aux": flex.AuxRequest(lse=True)}
        out, others = flex.flex_attention(q, k, v, score_mod, mask, **options)
        return out, others.lse

    def theirs(q, k, v):
        return reference(q, k, v, is_causal=True, score_mod=score_mod, return_lse=True)

    function, backend = compiled(ours, inductor=True)
    check(function, theirs, torch.randn(2, 4, 9, 16), *torch.randn(2, 1, 2, 9, 16))
    assert backend.on_ckc == {"flex_attention": 1, "flex_attention_backward": 1}


def test_flex_attention_leaves_the_gradient_of_a_captured_tensor(flex_on_the_cpu):
    def call(attention, q, k, bias):
        return attention(q, k, k * 2, score_mod=lambda score, b, h, i, j: score + bias[j])

    function, backend = compiled(lambda *x: call(flex.flex_attention, *x))
    check(function, lambda *x: call(reference, *x), *torch.randn(2, 1, 2, 9, 16), torch.randn(9))
    reason = "a tensor that its score_mod captures needs a gradient"
    assert backend.left["flex_attention_backward", reason] == 1


def without_gradient(x):
    with torch.no_grad():
        return x * 1


@pytest.mark.parametrize("stop", [torch.Tensor.detach, lambda x: x.data, without_gradient])
def test_flex_attention_leaves_a_gradient_that_is_stopped(flex_on_the_cpu, stop):
    def call(attention, q, k):
        return attention(q, k, k * 2, score_mod=lambda score, *_: 2 * score - stop(score))

    function, backend = compiled(lambda *x: call(flex.flex_attention, *x))
    check(function, lambda *x: call(reference, *x), *torch.randn(2, 1, 2, 9, 16))
    reason = "a score_mod stops a gradient, or replaces it"
    assert backend.left["flex_attention_backward", reason] == 1
