"""Attention's dropout, sinks, packed entries and gradients, against PyTorch's autograd in f64."""

import functools
import os
import random

import ckc
import ckc.torch
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from attention_reference import TOLERANCES, assert_agree, check, outcome, reference
from torch.utils.checkpoint import checkpoint

#: How many random problems to try.
CASES = int(os.environ.get("CKC_ATTENTION_CASES", "4"))
STATE = torch.tensor([7, 2**40])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def operands():
    return [*torch.randn(3, 1, 2, 9, 8)]


def starts(*lengths):
    return torch.tensor([0, *lengths]).cumsum(0)


def compare(tensors, tolerance=None, **options):
    """`tensors` are keyword arguments too, and those of floats get gradients."""

    def call(function, *values):
        return function(**dict(zip(tensors, values, strict=True)), **options)

    pair = (functools.partial(call, each) for each in (ckc.attention, reference))
    return check(*pair, *tensors.values(), tolerance=tolerance)


def modifier(score, b, h, i, j, gain, shift):
    return 3 * torch.tanh(score * gain / 3) + shift * (i - j + b - h) / 32


def draw_problem(draw):
    dtype = draw.choice([torch.float32, torch.float16, torch.bfloat16])
    key_heads, depth, width = draw.choice([1, 2]), draw.choice([8, 20, 32]), draw.choice([8, 24])
    heads, options = key_heads * draw.choice([1, 3]), {"enable_gqa": True}
    if is_packed := draw.random() < 0.35:
        lengths = [[draw.choice([0, 1, 7, 35]) for _ in range(2)] + [5] for _ in "qk"]
        batch, (queries, keys) = (), map(sum, lengths)
        options |= {"q_starts": starts(*lengths[0]), "kv_starts": starts(*lengths[1])}
        if draw.random() < 0.7:
            options |= {"max_queries": max(lengths[0]), "max_keys": max(lengths[1]) + 1}
    else:
        batch = draw.choice([(), (2,), (2, 2)])
        queries, keys = draw.choice([1, 6, 37]), draw.choice([1, 9, 70])

    def broadcast(*shape):
        return [size if draw.random() < 0.6 else 1 for size in shape]

    def tensor(*shape):
        order = draw.sample(range(len(shape)), len(shape)) if draw.random() < 0.3 else None
        return torch.empty_permuted(shape, order or [*range(len(shape))], dtype=dtype).normal_()

    tensors = {
        "q": tensor(*batch, heads, queries, depth),
        "k": tensor(*broadcast(*batch), key_heads, keys, depth),
        "v": tensor(*broadcast(*batch), key_heads, keys, width),
    }
    if draw.random() < 0.5:
        mask = tensor(*broadcast(*batch, heads, queries, keys))
        tensors["attn_mask"] = mask if draw.random() < 0.6 else mask > -0.7
    if draw.random() < 0.4:
        scores = *((3,) if is_packed else batch), heads, queries, keys
        tensors |= {name: tensor(*broadcast(*scores)).float() for name in ("gain", "shift")}
        options["score_mod"] = modifier
    if draw.random() < 0.3:
        tensors["sinks"] = tensor(heads)
    if draw.random() < 0.4:
        options |= {"dropout_p": draw.choice([0.1, 0.5]), "rng_state": STATE}
    options["window"] = draw.choice([None, None, (3, None), (4, 2)])
    flags = "is_causal", "bottom_right", "return_lse"
    return tensors, options | {name: draw.random() < 0.4 for name in flags}


@pytest.mark.parametrize("seed", range(CASES))
def test_random_problems(seed):
    tensors, options = draw_problem(random.Random(seed))
    # In an entry with one key, the scores' true gradient is zero. What remains is the result's
    # rounding, summed over all queries.
    keys = options["kv_starts"].diff() if "kv_starts" in options else tensors["k"].shape[-2:-1]
    tolerance = TOLERANCES[tensors["q"].dtype] * (4 if 1 in keys else 1)
    with ckc.device("emulator", target=["gfx942", "gfx950", "gfx1100"][seed % 3]):
        compare(tensors, tolerance, **options)


def test_packed_entries_with_all_options():
    q, k, v = torch.randn(4, 12, 8), torch.randn(2, 15, 8), torch.randn(2, 15, 4)
    fused = {"gain": torch.randn(3, 4, 1, 1), "shift": torch.randn(15), "sinks": torch.randn(4)}
    options = {"q_starts": starts(5, 0, 7), "kv_starts": starts(9, 2, 4), "max_queries": 7}
    options |= {"dropout_p": 0.3, "rng_state": STATE, "score_mod": modifier, "return_lse": True}
    options |= {"enable_gqa": True, "window": (3, 1), "bottom_right": True}
    compare({"q": q, "k": k, "v": v, "attn_mask": torch.randn(12, 15), **fused}, **options)


def test_broadcast_operands_and_a_mask_that_part_of_the_batch_shares():
    q, k, v = torch.randn(2, 3, 1, 5, 8), torch.randn(3, 2, 6, 8), torch.randn(2, 1, 1, 6, 8)
    tensors = {"q": q, "k": k, "v": v, "attn_mask": torch.randn(3, 1, 5, 6)}
    out, *expected = compare(tensors)
    # NumPy's arrays get the same gradients from `attention_backward`.
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).bfloat16().float()
    *qkv, mask = (x.numpy() for x in tensors.values())
    results = ckc.attention(*qkv, mask, return_lse=True)
    found = ckc.attention_backward(dout.numpy(), *qkv, *results, mask, gradients_of=["attn_mask"])
    assert_agree(map(torch.from_numpy, found), expected, 1e-5)


@pytest.mark.parametrize(("queries", "keys"), [(0, 4), (3, 0)])
def test_no_queries_or_no_keys_give_zero_gradients(queries, keys):
    tensors = torch.randn(2, queries, 8), *torch.randn(2, 2, keys, 8), torch.randn(1, 1)
    assert not any(x.any() for x in outcome(ckc.attention, tensors))


def test_the_gradient_of_a_sum_and_of_the_lse_alone():
    for pick in 0, 1:
        pair = [
            lambda *x, f=f, n=pick: f(*x, return_lse=True)[n].sum() + x[2].sum()
            for f in (ckc.attention, reference)
        ]
        check(*pair, *operands())


def test_gradients_lie_as_their_tensors_do_and_a_result_may_be_wider():
    tensors = [x.transpose(1, 2).half() for x in torch.randn(3, 2, 5, 2, 8)]
    wide = functools.partial(ckc.attention, out_dtype=torch.float32)
    out, *gradients = check(wide, reference, *tensors)
    assert out.dtype == torch.float32
    assert [x.stride() for x in gradients] == [x.stride() for x in tensors]


def test_the_gradient_sees_a_score_mod_as_the_forward_call_did():
    table, factor = torch.randn(17), [2.0]

    def score_mod(score, b, h, i, j, t, dk, dq):
        return score * factor[0] * t[i - j + 8] / dk + dq

    def ours(q, k, v, dq):
        out = ckc.attention(q, k, v, score_mod=score_mod, t=ckc.Table(table), dk=3, dq=dq)
        factor[0] = 5.0
        return out

    tensors = *operands(), torch.randn(9)
    theirs = functools.partial(reference, score_mod=score_mod, t=table, dk=3)
    expected = outcome(lambda q, k, v, dq: theirs(q, k, v, dq=dq), tensors, torch.float64)
    assert_agree(outcome(ours, tensors), expected, 2e-5)


def test_a_score_mod_may_take_the_names_of_options():
    def score_mod(score, b, h, i, j, sinks, max_keys):
        return score + sinks * max_keys

    def takes_any(score, b, h, i, j, **named):
        return score_mod(score, b, h, i, j, **named)

    tensors, bias = operands(), torch.randn(1, 9)
    for function in score_mod, takes_any:
        found = ckc.attention(*tensors, score_mod=function, sinks=bias, max_keys=0.5)
        torch.testing.assert_close(found, F.scaled_dot_product_attention(*tensors, bias / 2))


@pytest.mark.parametrize("library", [torch, np])
def test_dropout_follows_the_librarys_seed(library):
    tensors = [x if library is torch else x.numpy() for x in operands()]
    found = []
    for seed in 1, None, 1:
        if seed:
            (torch.manual_seed if library is torch else np.random.seed)(seed)
        found.append(ckc.attention(*tensors, dropout_p=0.5))
    assert (found[0] == found[2]).all() and (found[0] != found[1]).any()


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_with_dropout_under_autocast(use_reentrant):
    def attend(*x):
        return ckc.attention(*x, dropout_p=0.5)

    tensors, found = operands(), []
    for function in attend, functools.partial(checkpoint, attend, use_reentrant=use_reentrant):
        leaves = [x.clone().requires_grad_() for x in tensors]
        torch.manual_seed(1)
        with torch.autocast("cpu", torch.bfloat16):
            out = function(*leaves)
        out.backward(torch.ones_like(out))
        found.append([out, *(x.grad for x in leaves)])
    assert found[0][0].dtype == torch.bfloat16
    torch.testing.assert_close(*found, rtol=0, atol=0)


@pytest.mark.parametrize("state", [(3, 2**40), np.int64([3, 2**40])])
def test_dropouts_state_may_be_two_integers(state):
    q = operands()[0].requires_grad_()
    found = ckc.attention(q, q, q, dropout_p=0.5, rng_state=state)
    assert found.equal(ckc.attention(q, q, q, dropout_p=0.5, rng_state=torch.tensor([3, 2**40])))


def test_both_passes_by_hand_under_autocast():
    def passes(*tensors):
        out, lse = ckc.attention(*tensors, return_lse=True)
        return ckc.attention_backward(out, *tensors, out, lse)

    tensors = operands()
    with torch.autocast("cpu", torch.bfloat16):
        found = passes(*tensors)
    torch.testing.assert_close(found, passes(*(x.bfloat16() for x in tensors)), rtol=0, atol=0)


def test_a_row_that_a_finite_mask_hides_is_harmless_if_it_has_no_gradient():
    mask = torch.zeros(9, 9)
    mask[0], mask[:, 0] = torch.finfo().min, torch.finfo().min
    functions = [lambda *x, f=f: f(*x, mask)[..., 1:, :] for f in (ckc.attention, reference)]
    check(*functions, *operands())


def test_f16_on_gfx90a_is_warned_of():
    ckc._denormals._warn_once.cache_clear()
    q = operands()[0].half().requires_grad_()
    with ckc.device("emulator", target="gfx90a"):
        out = ckc.attention(q, q, q)
    with pytest.warns(RuntimeWarning, match="gfx90a"):
        out.sum().backward()
    ckc._denormals._warn_once.cache_clear()


def test_new_lengths_compile_nothing_once_sizes_are_open(compiles):
    counts = []
    for lengths in (3, 6), (2, 7, 2), (9, 1, 1, 3), (4, 17, 3, 2, 1), (20, 2), (1, 5, 5):
        q, k, v = torch.randn(3, 2, sum(lengths), 8)
        options = dict.fromkeys(("q_starts", "kv_starts"), starts(*lengths))
        options |= dict.fromkeys(("max_queries", "max_keys"), max(lengths))
        compare({"q": q, "k": k, "v": v}, is_causal=True, **options)
        counts.append(len(compiles))
    assert counts[2:] == [6] * 4


def test_both_passes_compile_ahead_of_time():
    x, rows = ckc.TensorSpec((2, "rows", 8), "f32"), ckc.TensorSpec(("starts",), "i32")
    options = {"q_starts": rows, "kv_starts": rows, "max_queries": "longest", "dropout_p": 0.25}
    forward = ckc.compile(ckc.attention, x, x, x, return_lse=True, **options)
    lse = ckc.TensorSpec((2, "rows"), "f32")
    backward = ckc.compile(ckc.attention_backward, x, x, x, x, x, lse, **options)
    tensors = dict(zip("qkv", torch.randn(3, 2, 11, 8), strict=True))
    given = {"q_starts": starts(4, 7).int(), "kv_starts": starts(4, 7).int(), "rng_state": STATE}
    out, lse = forward(**tensors, **given, longest=7)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).bfloat16().float()
    found = backward(**tensors, **given, out=out, lse=lse, dout=dout, longest=7)
    theirs = functools.partial(reference, dropout_p=0.25, **given)
    assert_agree([out, *found], outcome(theirs, tensors.values(), torch.float64), 2e-5)


def test_rows_outside_all_entries_get_zero_gradients():
    def ours(q, k, v, sinks):
        return ckc.attention(q, k, v, sinks=sinks, q_starts=starts(6), kv_starts=starts(5))[
            :, :, :6
        ]

    def theirs(q, k, v, sinks):
        return reference(q[:, :, :6], k[:, :, :5], v[:, :, :5], sinks=sinks)

    check(ours, theirs, *operands(), torch.randn(2))


def test_the_operator_under_torch_ops():
    q, k, v = (x.requires_grad_() for x in (torch.randn(2, 2, 9, 8), *operands()[1:]))
    mask, operator = torch.randn(9, 9, requires_grad=True), torch.ops.ckc.attention
    check(operator, reference, q, k, v, mask)
    torch.library.opcheck(operator, (q, k, v, mask))
    with torch.autocast("cpu", torch.bfloat16):
        assert operator(q, k, v).dtype == torch.bfloat16


@pytest.mark.parametrize("shapes", [[(2, 1), (3, 1), (3, 1)], [(1, 1), (1, 2), (1, 3)]])
def test_the_operators_shape_function_refuses_what_does_not_broadcast(shapes):
    with torch._subclasses.FakeTensorMode(), pytest.raises(RuntimeError, match="broadcast"):
        torch.ops.ckc.attention(*(torch.empty(*shape, 9, 8) for shape in shapes))


def test_a_second_derivative_is_refused():
    q, k, v = (x.requires_grad_() for x in operands())
    (dq,) = torch.autograd.grad(ckc.attention(q, k, v).sum(), q, create_graph=True)
    with pytest.raises(ckc.InputError, match="only the first derivative"):
        (dq.square().sum() + q.sum()).backward()


def _table(score, b, h, i, j, t):
    return score + t[j]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"q_starts": starts(9)}, "need q_starts and kv_starts"),
        ({"q_starts": starts(10), "kv_starts": starts(9)}, "the 9 rows of q"),
        ({"q_starts": starts(4, 5), "kv_starts": starts(6, -2)}, "never fall"),
        ({"q_starts": starts(4, 5), "kv_starts": starts(9)}, "'kv_starts' has shape"),
        ({"q_starts": starts(9.0), "kv_starts": starts(9)}, "must hold i32"),
        ({"q_starts": starts(9), "kv_starts": starts(9), "max_keys": 8}, "an entry has 9"),
        ({"q_starts": starts(9), "kv_starts": starts(9), "max_keys": 9.0}, "an integer"),
        ({"sinks": torch.ones(3)}, r"must have \(2,\)"),
        ({"dropout_p": 0.5, "rng_state": STATE.int()}, "must hold i64"),
        ({"score_mod": _table, "t": ckc.Table(torch.ones(9, requires_grad=True))}, "Table 't'"),
        ({"out_dtype": torch.float8_e4m3fn}, "only in float32"),
        ({"out": torch.empty(1, 2, 9, 8)}, "requires a gradient"),
        ({"stray": 1.0}, "neither an option nor a parameter"),
        ({"scale": torch.ones((), requires_grad=True)}, "scale requires a gradient"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ckc.InputError, match=message):
        ckc.attention(*(x.requires_grad_() for x in operands()), **options)


def test_the_gradient_of_dropout_needs_its_state():
    q = operands()[0]
    with pytest.raises(ckc.InputError, match="needs the rng_state"):
        ckc.attention_backward(q, q, q, q, q, q[..., 0], dropout_p=0.5)
