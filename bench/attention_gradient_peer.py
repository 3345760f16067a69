"""The backward pass of PyTorch's attention kernels, on the nearest problem that each can do."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch_peer
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

FLASH = "PyTorch's flash"
# cuDNN's default mode. PyTorch has no way to ask for the deterministic one.
CUDNN = "cuDNN, not deterministic"
PEERS = (FLASH, CUDNN)

# Some releases of PyTorch give cuDNN only the probabilities of dropout that are multiples of this.
CUDNN_DROPOUT_STEP = 1 / 16


class AbsentError(Exception):
    """The peer can do no problem that is about as much work."""


@dataclass(frozen=True)
class Gradient:
    call: torch_peer.Call
    """Its inputs are q, k, v, o and do. It returns dq, dk and dv."""
    notes: list[str]
    """How the peer's problem differs from CKC's."""


def _parse(problem: str, device: str) -> argparse.Namespace:
    """Raise ValueError for a problem with a flag that the peer would ignore."""
    parser = argparse.ArgumentParser(allow_abbrev=False, exit_on_error=False)
    for name in ("batch", "heads", "seq", "dim"):
        parser.add_argument(f"--{name}", type=int, default=1)
    for name in ("kv-heads", "v-dim"):
        parser.add_argument(f"--{name}", type=int)
    for name in ("dropout", "soft-cap"):
        parser.add_argument(f"--{name}", type=float, default=0.0)
    parser.add_argument("--dtype", choices=torch_peer.TYPES, default="f16")
    parser.add_argument("--mask", default="0")
    parser.add_argument("--sinks", action="store_true")
    flags = torch_peer.parse_flags(parser, problem.split()[1:], argparse.Namespace(device=device))
    flags.kv_heads = flags.kv_heads or flags.heads
    flags.v_dim = flags.v_dim or flags.dim
    # With as many keys as queries, the diagonals from the top and from the bottom are the same.
    corner, _, window = flags.mask.partition(":")
    if corner not in ("0", "t", "b"):
        raise ValueError(f"the peer does not take --mask {flags.mask}")
    flags.window = [int(side) for side in window.split(",")] if window else None
    flags.is_causal = corner != "0" and not window
    return flags


def _adapt(flags: argparse.Namespace, peer: str) -> list[str]:
    """Change the flags to the nearest problem that the peer can do, and return the changes."""
    if peer == CUDNN and flags.window:
        raise AbsentError("PyTorch passes it no window")
    notes = []
    if flags.sinks:
        notes.append("no sinks")
    if flags.soft_cap:
        notes.append("no soft cap")
    if peer == FLASH and flags.dim != flags.v_dim:
        flags.dim = flags.v_dim = max(flags.dim, flags.v_dim)
        notes.append(f"all heads of {flags.dim}")
    if peer == CUDNN and flags.dropout % CUDNN_DROPOUT_STEP:
        flags.dropout = CUDNN_DROPOUT_STEP * max(round(flags.dropout / CUDNN_DROPOUT_STEP), 1)
        notes.append(f"dropout {flags.dropout}")
    return notes


def _forward(flags: argparse.Namespace, peer: str) -> Callable[..., Any]:
    def plain(q: Any, k: Any, v: Any) -> Any:
        backend = SDPBackend.FLASH_ATTENTION if peer == FLASH else SDPBackend.CUDNN_ATTENTION
        is_grouped = flags.kv_heads != flags.heads
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(
                q, k, v, None, flags.dropout, flags.is_causal, enable_gqa=is_grouped
            )

    def windowed(*operands: Any) -> Any:
        """The same flash kernel, through the only operator that passes it a window."""
        left, right = flags.window
        o, *_ = torch.ops.aten._flash_attention_forward(
            *(each.transpose(1, 2) for each in operands),
            cum_seq_q=None,
            cum_seq_k=None,
            max_q=flags.seq,
            max_k=flags.seq,
            dropout_p=flags.dropout,
            is_causal=False,
            return_debug_mask=False,
            window_size_left=left,
            window_size_right=right,
        )
        return o.transpose(1, 2)

    return windowed if flags.window else plain


@contextmanager
def _deterministic() -> Iterator[None]:
    settings: Any = torch.utils.deterministic
    mode, filled = torch.get_deterministic_debug_mode(), settings.fill_uninitialized_memory
    torch.set_deterministic_debug_mode("error")
    # Otherwise the time would include filling each result with NaN.
    settings.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        settings.fill_uninitialized_memory = filled


def make(problem: str, peer: str, device: str, is_deterministic: bool = False) -> Gradient:
    """Run the forward pass, and return a call of the backward pass alone."""
    flags = _parse(problem, device)
    notes = _adapt(flags, peer)
    forward = _forward(flags, peer)

    def draw(heads: int, size: int) -> Any:
        # In memory a token's heads are together, or PyTorch would copy o and do for flash.
        return torch_peer.draw(flags, flags.batch, flags.seq, heads, size).transpose(1, 2)

    def prepare(q: Any, k: Any, v: Any, do: Any) -> list[Any]:
        leaves = [each.detach().clone().requires_grad_() for each in (q, k, v)]
        return [*leaves, forward(*leaves), do.clone()]

    def copy(given: list[Any]) -> list[Any]:
        q, k, v, _, do = given
        return prepare(q, k, v, do)

    def backward(q: Any, k: Any, v: Any, o: Any, do: Any) -> Any:
        return torch.autograd.grad(o, (q, k, v), do, retain_graph=True)

    run: Callable[..., Any] = backward
    if is_deterministic and peer == FLASH:
        run = _deterministic()(backward)
        notes.append("deterministic")
    inputs = prepare(
        q=draw(flags.heads, flags.dim),
        k=draw(flags.kv_heads, flags.dim),
        v=draw(flags.kv_heads, flags.v_dim),
        do=draw(flags.heads, flags.v_dim),
    )
    return Gradient(torch_peer.Call(inputs, run, copy), notes)
