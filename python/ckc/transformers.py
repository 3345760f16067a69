"""Importing this module lets transformers' models take `attn_implementation="ckc"`."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import torch
from transformers import AttentionInterface, AttentionMaskInterface, masking_utils

from ckc._errors import InputError
from ckc._torch.model_attention import attention

__all__: list[str] = []
#: The keywords of some models' attention that change its result, and that CKC does not apply.
_REFUSED = ("sinks", "indices", "block_indices")


class _Band(NamedTuple):
    """A mask that needs no tensor of queries by keys. Its last query lines up with its last key."""

    is_causal: bool
    window: tuple[int | None, int | None]
    #: `[batch, 1, 1, keys]`, false for padding. None if there is none.
    keys: Any
    #: `generate` may pass a finished mask through the model again, which reads this.
    ndim: int = 4


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _has_own_attention(configuration: str) -> bool:
    """Whether the model of a configuration's module never calls an attention implementation.

    transformers accepts any registered name for such a model, which would then misread our masks.
    """
    module = sys.modules.get(configuration.replace(".configuration_", ".modeling_"))
    names = dir(module)
    return "ALL_ATTENTION_FUNCTIONS" not in names and any(x.endswith("Attention") for x in names)


def _mask(
    *,
    q_length: int,
    kv_length: int,
    q_offset: Any = 0,
    kv_offset: Any = 0,
    attention_mask: Any = None,
    local_size: int | None = None,
    allow_is_causal_skip: bool = True,
    allow_is_bidirectional_skip: bool = False,
    config: Any = None,
    **others: Any,
) -> Any:
    """A `_Band`, or else a tensor of bools for every score.

    It is never None, since not every model's layers know whether they are causal.
    """
    if isinstance(attention_mask, _Band):
        return attention_mask
    if _has_own_attention(type(config).__module__):
        raise InputError(
            f"'{config.model_type}' has attention code of its own; use the implementation 'eager'"
        )
    # transformers allows a skip only if it has added nothing to the mask but padding and a window.
    is_causal = allow_is_causal_skip and not allow_is_bidirectional_skip
    is_band = is_causal or allow_is_bidirectional_skip
    if local_size is not None:
        # The size may also be that of Llama 4's chunks.
        is_band &= getattr(config, "attention_chunk_size", None) is None
    if is_causal or local_size is not None:
        # A static cache has rows beyond the last query, and may keep its length in a tensor.
        is_known = not torch.is_tensor(q_offset) and not torch.is_tensor(kv_offset)
        is_band = is_band and is_known and q_offset + q_length == kv_offset + kv_length
    if not is_band:
        sizes = {"q_length": q_length, "kv_length": kv_length}
        sizes |= {"q_offset": q_offset, "kv_offset": kv_offset}
        return masking_utils.sdpa_mask(
            attention_mask=attention_mask, allow_is_causal_skip=False, **sizes, **others
        )

    keys = masking_utils.prepare_padding_mask(attention_mask, kv_length, kv_offset)
    if keys is not None:
        keys = keys[:, None, None, kv_offset : kv_offset + kv_length]
        keys = None if not masking_utils.is_tracing(keys) and keys.all() else keys
    if local_size is None:
        return _Band(is_causal, (None, None), keys)
    return _Band(is_causal, (local_size - 1, 0) if is_causal else (local_size, local_size), keys)


def _attention(
    module: Any,
    query: Any,
    key: Any,
    value: Any,
    attention_mask: Any,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    s_aux: Any = None,
    position_bias: Any = None,
    **others: Any,
) -> tuple[Any, None]:
    """Takes `[batch, heads, rows, head size]`, and returns `[batch, rows, heads, head size]`."""
    if others.get("output_attentions"):
        raise InputError(
            "CKC keeps no attention weights; for those, use the implementation 'eager'"
        )
    for name in _REFUSED:
        if others.get(name) is not None:
            raise InputError(
                f"this model's attention takes '{name}', which CKC does not apply; "
                "use the implementation 'eager'"
            )
    if isinstance(attention_mask, _Band):
        band = attention_mask
    elif attention_mask is None:
        is_causal = getattr(module, "is_causal", False) if is_causal is None else is_causal
        band = _Band(bool(is_causal), (None, None), None)
    else:
        band = _Band(False, (None, None), attention_mask)
    (out,) = attention(
        query,
        key,
        value,
        dropout_p=dropout,
        scale=scaling,
        is_causal=band.is_causal,
        window=band.window,
        softcap=softcap or 0.0,
        bias=position_bias,
        attn_mask=band.keys,
        sinks=None if s_aux is None else s_aux.float(),
    )
    return out.transpose(1, 2), None


AttentionInterface.register("ckc", _attention)
AttentionMaskInterface.register("ckc", _mask)
