"""Attention and its gradients in NumPy's f64, and dropout's rule, for tests to compare with."""

import numpy as np

WORD = np.uint64(0xFFFFFFFF)


def philox(counter, seed, rounds=7):
    """`counter` has four arrays of words, lowest first."""
    c0, c1, c2, c3 = (np.asarray(word, np.uint64) for word in counter)
    k0, k1 = seed & 0xFFFFFFFF, seed >> 32
    for _ in range(rounds):
        low, high = c0 * np.uint64(0xD2511F53), c2 * np.uint64(0xCD9E8D57)
        c0, c2 = (high >> 32) ^ c1 ^ np.uint64(k0), (low >> 32) ^ c3 ^ np.uint64(k1)
        c1, c3 = high & WORD, low & WORD
        k0, k1 = (k0 + 0x9E3779B9) & 0xFFFFFFFF, (k1 + 0xBB67AE85) & 0xFFFFFFFF
    return c0, c1, c2, c3


def dropout_bytes(shape, seed=1, offset=0):
    """The byte of each score of `[entries, heads, queries, keys]`."""
    e, h, i, j = np.indices(shape, np.uint64)
    start = np.uint64(offset) + 64 * (e * shape[1] + h) + 32 * (i // 8 % 2) + j % 32
    words = np.stack(philox([start & WORD, start >> 32, i // 32, j // 32], seed))
    number = 8 * (i // 16 % 2) + i % 8
    return (
        np.take_along_axis(words, (number // 4)[None].astype(int), 0)[0] >> 8 * (number % 4) & 255
    )


def dropout_factors(shape, share, seed=1, offset=0):
    return (dropout_bytes(shape, seed, offset) <= np.floor(255 * (1 - share))) / (1 - share)


def forward(q, k, v, *, bias=0.0, cap=None, sinks=None, factors=1.0):
    """Returns `o` and `lse`. `bias` holds the mask too. It takes complex numbers as well."""
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])
    weights = np.exp((cap * np.tanh(scores / cap) if cap else scores) + bias)
    total = weights.sum(3) + (0 if sinks is None else np.exp(sinks)[:, None])
    return weights / total[..., None] * factors @ v, np.log(total)


def slope_along(loss, inputs, name, direction):
    """The derivative of `loss` along a direction in one input. A complex step loses no digits."""
    return loss(**inputs | {name: inputs[name] + 1e-30j * direction}).imag / 1e-30
