"""flash-attention's functions, with its signatures, on CKC's kernels. They need PyTorch.

Tensors are `[batch, rows, heads, head size]`, or `[rows of all entries, heads, head size]` for the
`varlen` functions. Keys and values may have fewer heads. Masks line up the last query and key.
"""

from __future__ import annotations

from typing import Any, NoReturn

import torch

from ckc._errors import InputError
from ckc._torch.model_attention import attention

__all__ = [
    "flash_attn_func",
    "flash_attn_kvpacked_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_varlen_kvpacked_func",
    "flash_attn_varlen_qkvpacked_func",
    "flash_attn_with_kvcache",
]


def _check_ranks(axes: tuple[str, ...], **tensors: Any) -> None:
    for name, x in tensors.items():
        if x.ndim != len(axes):
            raise InputError(
                f"'{name}' has shape {tuple(x.shape)}, but must be ({', '.join(axes)})"
            )


def _check_sizes(q: Any, k: Any, v: Any) -> None:
    """Nothing is broadcast here, unlike in `ckc.attention`."""
    heads, key_heads = q.shape[-2], k.shape[-2]
    is_grouped = key_heads > 0 and heads % key_heads == 0
    if q.shape[:-3] != k.shape[:-3] or k.shape[:-1] != v.shape[:-1] or not is_grouped:
        raise InputError(
            f"q, k and v have shapes {tuple(q.shape)}, {tuple(k.shape)} and {tuple(v.shape)}, but "
            "must have one batch size, and k and v the same rows and heads, which divide q's"
        )


def _slopes(slopes: Any, entries: Any, heads: Any) -> Any:
    if slopes.shape != (heads,) and slopes.shape != (entries, heads):
        raise InputError(
            f"alibi_slopes has shape {tuple(slopes.shape)}, but must have ({heads},) or "
            f"({entries}, {heads})"
        )
    return slopes[..., None, None]


def _unpacked(name: str, x: Any) -> Any:
    """`name` has a letter for each of the tensors that are packed in `x`."""
    if x.ndim < 4 or x.shape[-3] != len(name):
        raise InputError(
            f"'{name}' has shape {tuple(x.shape)}, but must be (..., {len(name)}, heads, head size)"
        )
    return x.unbind(-3)


def _attend(
    operands: tuple[Any, Any, Any], window_size: tuple[int, int], returns_all: bool, **others: Any
) -> Any:
    window = [None if bound < 0 else bound for bound in window_size]
    _check_sizes(*operands)
    q, k, v = (x.transpose(-3, -2) for x in operands)
    out, *lse = attention(q, k, v, window=window, needs_lse=returns_all, **others)
    out = out.transpose(-3, -2)
    return (out, lse[0], out.new_empty(0)) if returns_all else out


def flash_attn_func(
    q: Any,
    k: Any,
    v: Any,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Any = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """Attention of a batch whose entries have one length.

    With `d = i + keys - queries`, query `i` sees keys `d - window_size[0]` to `d + window_size[1]`,
    where -1 is no bound, and its score for key `j` loses `slope * abs(d - j)`.

    Gradients are always deterministic. With `return_attn_probs`, returns the result, the LSE as
    `[batch, heads, rows]`, and an empty tensor in place of the probabilities.
    """
    _check_ranks(("batch", "rows", "heads", "head size"), q=q, k=k, v=v)
    alibi = None, None
    if alibi_slopes is not None:
        offset = q.new_full((), k.shape[1] - q.shape[1], dtype=torch.int32)
        alibi = _slopes(alibi_slopes, q.shape[0], q.shape[2]), offset
    options = {"dropout_p": dropout_p, "scale": softmax_scale, "is_causal": causal}
    return _attend(
        (q, k, v), window_size, return_attn_probs, softcap=softcap, alibi=alibi, **options
    )


def flash_attn_varlen_func(
    q: Any,
    k: Any,
    v: Any,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Any = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Any = None,
) -> Any:
    """`flash_attn_func` for packed entries. Entry `b` is rows `cu_seqlens[b]` to `[b + 1]`.

    No entry may be longer than its `max_seqlen`. The LSE is `[heads, rows]`.
    """
    if block_table is not None:
        raise InputError("ckc.flash_attn takes no block_table; gather the pages first")
    _check_ranks(("rows", "heads", "head size"), q=q, k=k, v=v)
    q_starts, kv_starts = cu_seqlens_q.int(), cu_seqlens_k.int()
    options = {"dropout_p": dropout_p, "scale": softmax_scale, "is_causal": causal}
    options |= {"softcap": softcap, "q_starts": q_starts, "kv_starts": kv_starts}
    # A launch takes a bound as the length of a tensor.
    for name, bound in ("max_queries", max_seqlen_q), ("max_keys", max_seqlen_k):
        length = int(bound) if torch.is_tensor(bound) else bound
        if length < 0:
            raise InputError(f"a max_seqlen is {length}, but must not be negative")
        options[name] = q_starts.new_empty(length)
    alibi = None, None
    if alibi_slopes is not None:
        offsets = (kv_starts - q_starts).diff()[:, None, None, None]
        alibi = _slopes(alibi_slopes, offsets.shape[0], q.shape[1]), offsets
    return _attend((q, k, v), window_size, return_attn_probs, alibi=alibi, **options)


def flash_attn_qkvpacked_func(qkv: Any, *args: Any, **kwargs: Any) -> Any:
    """`flash_attn_func` for `qkv[batch, rows, 3, heads, head size]`."""
    q, k, v = _unpacked("qkv", qkv)
    return flash_attn_func(q, k, v, *args, **kwargs)


def flash_attn_kvpacked_func(q: Any, kv: Any, *args: Any, **kwargs: Any) -> Any:
    """`flash_attn_func` for `kv[batch, rows, 2, heads, head size]`."""
    k, v = _unpacked("kv", kv)
    return flash_attn_func(q, k, v, *args, **kwargs)


def flash_attn_varlen_qkvpacked_func(
    qkv: Any, cu_seqlens: Any, max_seqlen: int, *args: Any, **kwargs: Any
) -> Any:
    """`flash_attn_varlen_func` for `qkv[rows, 3, heads, head size]`."""
    q, k, v = _unpacked("qkv", qkv)
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *args, **kwargs
    )


def flash_attn_varlen_kvpacked_func(q: Any, kv: Any, *args: Any, **kwargs: Any) -> Any:
    """`flash_attn_varlen_func` for `kv[rows, 2, heads, head size]`."""
    k, v = _unpacked("kv", kv)
    return flash_attn_varlen_func(q, k, v, *args, **kwargs)


def flash_attn_with_kvcache(*args: Any, **kwargs: Any) -> NoReturn:
    """Refused. Packages that import it beside the others can still use those."""
    raise InputError(
        "ckc.flash_attn has no flash_attn_with_kvcache; update the cache in PyTorch, and pass "
        "its filled part to flash_attn_func"
    )
