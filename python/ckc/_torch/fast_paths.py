"""Opens the "fast paths" of `nn.MultiheadAttention` and `nn.TransformerEncoderLayer`.

In evaluation mode each of them calls one operator, which hides its products and its attention.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional


def _attention(
    query: Any,
    key: Any,
    value: Any,
    width: int,
    heads: int,
    weight: Any,
    bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Any, Any]:
    if query is key is value:
        parts = functional.linear(query, weight, bias).chunk(3, -1)
    else:
        parts = map(functional.linear, (query, key, value), weight.chunk(3), bias.chunk(3))
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in parts)
    # Any element other than zero hides a key. A mask of type 1 has a row for each batch entry.
    visible = None if mask is None else (mask[:, None, None] if mask_type == 1 else mask) == 0
    weights = None
    if need_weights:
        scores = q @ k.mT / math.sqrt(width // heads)
        weights = (scores if mask is None else scores.where(visible, -math.inf)).softmax(-1)
        result = weights @ v
        weights = weights.mean(1) if average_weights else weights
    else:
        result = functional.scaled_dot_product_attention(q, k, v, visible)
    return functional.linear(result.transpose(1, 2).flatten(2), out_weight, out_bias), weights


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any) -> Any:
    projections, (uses_gelu, is_norm_first, eps) = rest[:4], rest[4:7]
    norms, linears = (rest[7:9], rest[9:11]), (rest[11:13], rest[13:15])
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(y: Any) -> Any:
        return _attention(y, y, y, width, heads, *projections, mask, False, False, mask_type)[0]  # type: ignore[call-arg]

    def feed_forward(y: Any) -> Any:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, *linears[0])), *linears[1])

    for block, norm in zip((attend, feed_forward), norms, strict=True):
        if is_norm_first:
            x = x + block(functional.layer_norm(x, [width], *norm, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, eps)
    return x


_DEFINITIONS = {
    torch._native_multi_head_attention: _attention,
    torch._transformer_encoder_layer_fwd: _encoder_layer,
}


def open_fast_paths(module: Any) -> None:
    """Changes a graph of Dynamo's."""
    for node in module.graph.nodes:
        if node.op == "call_function" and node.target in _DEFINITIONS and not node.kwargs:
            node.target = _DEFINITIONS[node.target]
    module.recompile()
