"""Padding, chip fill and global bytes of a problem, counted from its schedule."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import gcd, prod

import numpy as np

from comparison import kernels
from comparison.kernels import Schedule

# From AMD's CDNA 3 white paper, for the MI300X.
TARGET = "gfx942"
UNITS, SIMDS = 304, 4
MEMORY_RATE, L2_RATE = 5.3e12, 34.4e12
PEAK = {4: 163.4e12, 2: 1307.4e12, 1: 2614.9e12}
"""By the bytes of an operand. The first is also the rate of the vector units."""

BYTES = {"f32": 4, "i32": 4, "f16": 2, "bf16": 2, "i8": 1, "fp8": 1}

Flags = dict[str, str]


@dataclass
class Work:
    useful_flop: int = 0
    issued_flop: int = 0
    least_bytes: int = 0
    requested_bytes: int = 0
    workgroups: int = 0


@dataclass(frozen=True)
class Efficiency:
    schedule: Schedule
    work: Work
    operand_bytes: int

    @property
    def padding(self) -> float:
        return 1 - self.work.useful_flop / self.work.issued_flop

    @property
    def fill(self) -> float:
        """The mean SIMD's waves over the busiest one's."""
        waves = int(self.schedule["waves"])
        busiest = ceil_div(ceil_div(self.work.workgroups, UNITS) * waves, SIMDS)
        return self.work.workgroups * waves / (UNITS * SIMDS * busiest)

    @property
    def traffic(self) -> float:
        return self.work.requested_bytes / self.work.least_bytes

    def _roofline(self) -> tuple[float, float]:
        return self.work.useful_flop / PEAK[self.operand_bytes], self.work.least_bytes / MEMORY_RATE

    @property
    def is_compute_bound(self) -> bool:
        compute, memory = self._roofline()
        return compute > memory

    @property
    def loss(self) -> float:
        """The factor by which the three together raise the roofline's bound on the time."""
        peak = PEAK[self.operand_bytes if "instruction" in self.schedule else 4]
        busy = max(self.work.issued_flop / peak, self.work.requested_bytes / L2_RATE) / self.fill
        return max(1, busy / max(self._roofline()))


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _sizes(text: str, separator: str) -> list[int]:
    return [int(size) for size in text.split(separator)]


def _output_bytes(flags: Flags) -> int:
    return BYTES[flags.get("out-dtype", "i32" if flags["dtype"] == "i8" else flags["dtype"])]


def _partial_tiles(tiles: int, steps: int, streams: int) -> int:
    """Return how many pieces stream-K makes of the tiles that it cuts."""
    share = ceil_div(tiles * steps, streams)
    cuts = [cut // steps for cut in range(share, tiles * steps, share) if cut % steps]
    return len(cuts) + len(set(cuts))


def _product(
    flags: Flags, schedule: Schedule, sizes: tuple[int, int, int, int], inside: int, distinct: int
) -> Work:
    """Of one matrix A, `inside` elements are not padding, and `distinct` differ in address."""
    batch, m, n, k = sizes
    rows, columns, depth = (int(schedule[f"block_{axis}"]) for axis in "mnk")
    splits, groups = (int(schedule.get(key, 1)) for key in ("splits", "block_groups"))
    down, across = ceil_div(m, rows), ceil_div(n, columns)
    workgroups = ceil_div(batch, groups) * down * across * splits
    steps = ceil_div(ceil_div(k, depth), splits)
    size = BYTES[flags["dtype"]]
    outputs = m * n * _output_bytes(flags) * (2 if "residual" in flags.get("epilogue", "") else 1)
    partial = 2 * 4 * batch * m * n * splits if splits > 1 else 0
    issued = 2 * workgroups * groups * rows * columns * steps * depth
    if streams := int(schedule.get("streams", 0)):
        partial = 2 * 4 * rows * columns * _partial_tiles(workgroups, steps, streams)
        workgroups = streams
    return Work(
        2 * batch * m * n * k,
        issued,
        batch * ((distinct + n * k) * size + outputs),
        batch * ((inside * across + n * k * down) * size + outputs) + partial,
        workgroups,
    )


def _gemm(flags: Flags, schedule: Schedule) -> Work:
    batch, m, n, k = (int(flags.get(name, 1)) for name in ("batch", "m", "n", "k"))
    return _product(flags, schedule, (batch, m, n, k), m * k, m * k)


@dataclass(frozen=True)
class Axis:
    """Output `i` reads the places `i * stride + offsets` of an input with `size` of them."""

    size: int
    outputs: int
    stride: int
    offsets: tuple[int, ...]

    def places(self) -> np.ndarray:
        """Those that are not padding, as often as they are read."""
        places = np.add.outer(np.arange(self.outputs) * self.stride, self.offsets)
        return places[(places >= 0) & (places < self.size)]

    def boxed(self, count: int) -> "Axis":
        """With `count` neighbouring outputs as one, which reads each of their places once."""
        offsets = {i * self.stride + offset for i in range(count) for offset in self.offsets}
        outputs = ceil_div(self.outputs, count)
        return Axis(self.size, outputs, self.stride * count, tuple(sorted(offsets)))

    def in_runs(self, channels: int, unit: int) -> "Axis":
        """In elements of a row, of which an output reads one aligned run."""
        unit = gcd(unit, self.stride * channels)
        first = self.offsets[0] * channels // unit * unit
        end = ceil_div((self.offsets[-1] + 1) * channels, unit) * unit
        offsets = tuple(range(first, end))
        return Axis(self.size * channels, self.outputs, self.stride * channels, offsets)


def _axes(flags: Flags) -> list[Axis]:
    names = ("input", "filter", "stride", "dilation", "pad-left", "pad-right")
    return [
        Axis(
            size,
            (size + left + right - dilation * (taps - 1) - 1) // stride + 1,
            stride,
            tuple(tap * dilation - left for tap in range(taps)),
        )
        for size, taps, stride, dilation, left, right in zip(
            *(_sizes(flags[name], "x") for name in names), strict=True
        )
    ]


def _patches(
    flags: Flags, schedule: Schedule, axes: list[Axis], channels: tuple[int, int, int]
) -> Work:
    """`channels` has the groups, and the inputs and outputs of each."""
    (groups, inputs, outputs), images = channels, int(flags["n"])
    m = images * prod(axis.outputs for axis in axes)
    k = inputs * prod(len(axis.offsets) for axis in axes)
    inside = images * inputs * prod(axis.places().size for axis in axes)
    distinct = images * inputs * prod(np.unique(axis.places()).size for axis in axes)
    return _product(flags, schedule, (groups, m, outputs, k), inside, distinct)


def _packed(flags: Flags, schedule: Schedule) -> Work:
    groups, axes = int(flags["groups"]), _axes(flags)
    together, pixels = int(schedule["pack_groups"]), int(schedule["pack_pixels"])
    inputs, outputs = (int(flags[name]) // groups * together for name in "ck")
    if pixels > 1:
        in_row = 1 if flags.get("layout", "nchw") == "nchw" else inputs
        axes[-1] = axes[-1].boxed(pixels).in_runs(in_row, 16 // BYTES[flags["dtype"]])
        inputs //= in_row
    packs = ceil_div(groups, together)
    work = _patches(flags, schedule, axes, (packs, inputs, outputs * pixels))
    # A first launch reads the filter once for each pixel, and writes it with its zeros.
    taps = prod(_sizes(flags["filter"], "x"))
    staged = packs * inputs * outputs * prod(len(axis.offsets) for axis in axes)
    staged += int(flags["k"]) * int(flags["c"]) // groups * taps
    work.requested_bytes += staged * pixels * BYTES[flags["dtype"]]
    return work


def _sliding(flags: Flags, schedule: Schedule) -> Work:
    groups, images, axes = int(flags["groups"]), int(flags["n"]), _axes(flags)
    inputs, outputs = (int(flags[name]) // groups for name in "ck")
    box = [1, int(schedule["lane_height"]), int(schedule["lane_width"])][-len(axes) :]
    boxed = [axis.boxed(count) for axis, count in zip(axes, box, strict=True)]
    boxes, together = int(schedule["block_m"]), int(schedule["block_groups"])
    down = ceil_div(images * prod(axis.outputs for axis in boxed), boxes)
    has_dots = "instruction" in schedule
    workgroups = down * ceil_div(groups if has_dots else groups * outputs, together)
    taps = prod(len(axis.offsets) for axis in axes)
    products = together * (together * inputs * outputs if has_dots else 1)
    loads = images * groups * (inputs if has_dots else outputs)
    loads *= prod(axis.places().size for axis in boxed)
    loads += down * (int(schedule["waves"]) if has_dots else 1) * groups * inputs * outputs * taps
    stored = images * groups * outputs * prod(axis.outputs for axis in axes)
    return Work(
        issued_flop=2 * workgroups * boxes * prod(box) * taps * products,
        requested_bytes=loads * BYTES[flags["dtype"]] + stored * _output_bytes(flags),
        workgroups=workgroups,
    )


def _conv(flags: Flags, schedule: Schedule) -> Work:
    groups = int(flags["groups"])
    channels = groups, int(flags["c"]) // groups, int(flags["k"]) // groups
    variant = {"packed": _packed, "sliding": _sliding}.get(schedule["variant"])
    if not variant:
        return _patches(flags, schedule, _axes(flags), channels)
    least = _patches(flags, {f"block_{axis}": "1" for axis in "mnk"}, _axes(flags), channels)
    work = variant(flags, schedule)
    return replace(work, useful_flop=least.useful_flop, least_bytes=least.least_bytes)


def _visible(mask: str, queries: int, keys: int) -> tuple[list[int], list[int]]:
    """Return each query's first key, and the one after its last."""
    kind, _, window = mask.partition(":")
    left, right = _sizes(window, ",") if window else (-1, -1 if kind == "0" else 0)
    diagonal = np.arange(queries) + (keys - queries if kind == "b" else 0)
    first = diagonal - (left if left >= 0 else queries + keys)
    end = diagonal + 1 + (right if right >= 0 else queries + keys)
    return first.clip(0, keys).tolist(), end.clip(0, keys).tolist()


def _attention(flags: Flags, schedule: Schedule) -> Work:
    batch, heads, key_heads = (int(flags[name]) for name in ("batch", "heads", "kv-heads"))
    dim, value_dim, size = int(flags["dim"]), int(flags["v-dim"]), BYTES[flags["dtype"]]
    rows, block, depth, width = (int(schedule[f"block_{axis}"]) for axis in "mnkv")
    splits, slices = int(schedule["splits"]), ceil_div(value_dim, width)
    pack = heads // key_heads if schedule["variant"] == "grouped" else 1
    bias = size if flags.get("bias") == "tensor" else 0
    key_row = dim if "v-strides" in flags else dim + value_dim
    lengths = list(zip(_sizes(flags["seq"], ","), _sizes(flags["kv-seq"], ","), strict=True))
    work = Work()
    for entry, (queries, keys) in enumerate(lengths * (batch // len(lengths))):
        first, end = _visible(flags["mask"], queries, keys)
        scores = heads * (sum(end) - sum(first))
        outputs = heads * queries * (value_dim * _output_bytes(flags) + 4 * ("lse" in flags))
        partial = 2 * 4 * heads * queries * (value_dim + 1) * splits if splits > 1 else 0
        work.useful_flop += 2 * scores * (dim + value_dim)
        work.least_bytes += size * (
            heads * queries * dim + key_heads * (end[-1] - first[0]) * key_row
        )
        work.least_bytes += outputs + (bias * scores if entry == 0 else 0)
        work.requested_bytes += outputs + partial
        for top, bottom in pairwise([*range(0, queries * pack, rows), queries * pack]):
            start = first[top // pack] // block * block
            steps = ceil_div(end[(bottom - 1) // pack] - start, block)
            seen = min(steps * block, keys - start)
            query_reads = splits if depth >= dim else steps
            reads = (bottom - top) * (dim * size * query_reads + bias * seen) + seen * dim * size
            tiles = heads // pack
            padded = ceil_div(dim, depth) * depth + width
            work.workgroups += tiles * slices * splits
            work.issued_flop += 2 * tiles * slices * rows * steps * block * padded
            work.requested_bytes += tiles * (slices * reads + seen * value_dim * size)
    return work


def measure(problem: list[str]) -> Efficiency:
    """`problem` spells out its flags as the workloads do."""
    report = kernels.call("ck-compile", [*problem, "--target", TARGET, "--report"])
    schedule = kernels.read_schedule(report)
    flags = {word[2:]: value for word, value in pairwise([*problem, ""]) if word.startswith("--")}
    work = {"gemm": _gemm, "conv": _conv, "attention": _attention}[problem[0]](flags, schedule)
    return Efficiency(schedule, work, BYTES[flags["dtype"]])


def describe(schedule: Schedule) -> str:
    keys = [f"block_{axis}" for axis in ("mn" if "block_v" in schedule else "mnk")]
    if schedule.get("variant") == "sliding":
        keys = ["lane_height", "lane_width"]
    parts = ["x".join(schedule[key] for key in keys), f"{schedule['waves']}w"]
    if schedule.get("variant") in ("direct", "grouped", "packed", "sliding"):
        parts.append(schedule["variant"])
    if schedule.get("splits", "1") != "1":
        parts.append(f"split {schedule['splits']}")
    if "streams" in schedule:
        parts.append("stream-K")
    return ", ".join(parts)
