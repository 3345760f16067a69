"""Attention in PyTorch's f64, and a comparison of results and gradients with it."""

import math
import runpy
from pathlib import Path

import torch

_DEFINITION = runpy.run_path(Path(__file__).parents[1] / "e2e" / "attention_definition.py")
TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def _entries(starts, count, shape):
    """Each row's entry, its number in that, and that entry's length."""
    entry = torch.bucketize(torch.arange(count), starts[1:], right=True)
    found = entry, torch.arange(count) - starts[entry], starts.diff()[entry]
    return [x.view(shape) for x in found]


def reference(
    q,
    k,
    v,
    attn_mask=None,
    dropout_p=0.0,
    is_causal=False,
    *,
    scale=None,
    window=None,
    bottom_right=False,
    score_mod=None,
    sinks=None,
    rng_state=None,
    q_starts=None,
    kv_starts=None,
    return_lse=False,
    **tensors,
):
    """`ckc.attention`, for operands with an axis of heads. Packed entries must cover all rows."""
    for name in "enable_gqa", "max_queries", "max_keys":
        tensors.pop(name, None)
    heads = max(x.shape[-3] for x in (q, k, v))
    k, v = (x.repeat_interleave(heads // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    batch = torch.broadcast_shapes(scores.shape[:-3], v.shape[:-3])
    queries, keys = scores.shape[-2:]
    h = torch.arange(heads)[:, None, None]
    if q_starts is None:
        b = torch.arange(math.prod(batch)).view(*batch, 1, 1, 1)
        i, j, shift = torch.arange(queries)[:, None], torch.arange(keys), keys - queries
        visible, entries = torch.tensor(True), b.numel()
    else:
        b, i, own_queries = _entries(q_starts, queries, (-1, 1))
        key_entry, j, own_keys = _entries(kv_starts, keys, (-1,))
        visible, shift, entries = b == key_entry, own_keys - own_queries, len(q_starts) - 1
        for name, x in tensors.items():
            if getattr(x, "ndim", 0) == 4:
                x = x.expand(entries, heads, queries, keys)
                tensors[name] = x[b, h, torch.arange(queries)[:, None], torch.arange(keys)]
    if score_mod:
        scores = score_mod(scores, b, h, i, j, **tensors)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        visible = visible & attn_mask
    elif attn_mask is not None:
        scores = scores + attn_mask
    left, right = window or (None, None)
    right, ahead = 0 if is_causal else right, j - i - (shift if bottom_right else 0)
    visible = visible & (left is None or ahead >= -left) & (right is None or ahead <= right)
    weights = scores.exp() * visible
    total = weights.sum(-1) + (0 if sinks is None else sinks.exp()[:, None])
    divisor = total.where(total > 0, 1)
    weights = weights / divisor[..., None]
    if dropout_p:
        shape = entries, heads, queries, keys
        factors = _DEFINITION["dropout_factors"](shape, dropout_p, *rng_state.tolist())
        weights = weights * torch.from_numpy(factors)[b, h, i, j]
    out = weights @ v
    lse = divisor.log().where(total > 0, -math.inf).expand(out.shape[:-1])
    return (out, lse) if return_lse else out


def outcome(function, tensors, dtype=None):
    """The results, and the gradients of a random weighting of them for each float tensor."""
    leaves = [x.detach().to(dtype or x.dtype) if x.is_floating_point() else x for x in tensors]
    wanted = [x.requires_grad_() for x in leaves if x.is_floating_point()]
    results = function(*leaves)
    results = results if isinstance(results, tuple) else (results,)
    generator = torch.Generator().manual_seed(1)
    weights = [torch.randn(y.shape, generator=generator).bfloat16().to(y) for y in results]
    return [*results, *torch.autograd.grad(results, wanted, weights)]


def assert_agree(found, expected, tolerance):
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        limit = tolerance * max(1, theirs.nan_to_num(neginf=0).abs().max().item())
        torch.testing.assert_close(
            ours.double(), theirs.double(), rtol=0, atol=limit, msg=lambda m, n=index: f"{n}: {m}"
        )


def check(ours, theirs, *tensors, tolerance=None):
    """Compares two functions. The second runs in f64."""
    found = outcome(ours, tensors)
    expected = outcome(theirs, tensors, torch.float64)
    assert_agree(found, expected, tolerance or TOLERANCES[tensors[0].dtype])
    return found
