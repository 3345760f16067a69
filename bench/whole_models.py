#!/usr/bin/env python3
"""On a GPU, time whole models under `backend="ckc"` beside Inductor and eager mode.

With --train, a run is a step of training: both passes under autocast to bf16, and then SGD.
Each side compiles with empty caches, in a process of its own. They are then timed in turn.
Needs the package ckc, timm and transformers. The exit status is 1 if a model fails or is wrong.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from models.catalog import DECODED_TOKENS, MODELS, TRAINED

BACKENDS = ("inductor", "ckc")
#: The error allowed, against the model in f32, as a multiple of eager mode's.
TOLERANCE = 2
#: The error that is always allowed, since a small model may itself be in f32.
LEAST_ERROR = 1e-4
CACHES = ("CKC_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")


class Side:
    def __init__(self, name: str, backend: str, options: argparse.Namespace, folder: Path) -> None:
        # A cache that grows has no fixed addresses, and so cannot be captured in a graph.
        self.modes = options.modes[:1] if name == "decode" else options.modes
        profiles = str(options.profile.resolve()) if options.profile else ""
        caches = {cache: str(folder / name / backend / cache) for cache in CACHES}
        task = [name, backend, self.modes, profiles, options.train, options.small]
        self._process = subprocess.Popen(
            [sys.executable, "-m", "models.worker", json.dumps(task)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | caches,
            cwd=Path(__file__).parent,
        )
        self.label = f"{name} under {backend}"
        self.found: dict[str, Any] = {}

    def _read(self) -> dict[str, Any]:
        assert self._process.stdout
        return dict(json.loads(self._process.stdout.readline() or "{}"))

    def await_compile(self) -> None:
        self.found = self._read()

    def time(self, mode: str) -> None:
        if self.found and mode in ("eager", *self.modes):
            print(mode, file=self._process.stdin, flush=True)
            self.found[mode] = self._read()

    def ms(self, mode: str) -> float:
        return float(self.found.get(mode, {}).get("ms", "nan"))

    def close(self) -> None:
        """Stops the process at once, as PyTorch takes seconds to shut down."""
        self._process.terminate()
        self._process.communicate()


def measure(names: Sequence[str], options: argparse.Namespace) -> dict[str, list[Side]]:
    """Nothing compiles while anything is timed."""
    sides: dict[str, list[Side]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            sides[name] = []
            for backend in BACKENDS:
                sides[name].append(Side(name, backend, options, Path(folder)))
                if not options.together:
                    sides[name][-1].await_compile()
        everyone = [side for pair in sides.values() for side in pair]
        for side in everyone if options.together else ():
            side.await_compile()
        for theirs, ours in sides.values():
            theirs.time("eager")
            for mode in options.modes:
                for side in theirs, ours:
                    side.time(mode)
            for side in theirs, ours:
                print(side.label, {mode: side.ms(mode) for mode in side.modes}, file=sys.stderr)
        for side in everyone:
            side.close()
    return sides


def print_tables(sides: dict[str, list[Side]], modes: Sequence[str]) -> None:
    headings = [f"{each}, {mode}" for mode in modes for each in ("Inductor", "CKC", "Speed-up")]
    headings = ["Model", "Eager", *headings, "First call: Inductor, s", "CKC, s", "CKC's error"]
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for name, (theirs, ours) in sides.items():
        scale = DECODED_TOKENS if name == "decode" else 1
        cells = [theirs.ms("eager") / scale]
        for mode in modes:
            cells += [
                theirs.ms(mode) / scale,
                ours.ms(mode) / scale,
                theirs.ms(mode) / ours.ms(mode),
            ]
        cells += [side.found.get("first_call_s", float("nan")) for side in (theirs, ours)]
        shown = " | ".join(f"{cell:.2f}" for cell in cells).replace("nan", "")
        print(f"| {name} | {shown} | {ours.found.get('error', 0):.1e} |")
    for mode in modes:
        if ratios := [a.ms(mode) / b.ms(mode) for n, (a, b) in sides.items() if n != "decode"]:
            print(
                f"\n{mode}: {statistics.geometric_mean(ratios):.2f} in geometric mean, decode apart"
            )
    if decode := sides.get("decode"):
        new = decode[1].found.get(modes[0], {}).get("new_kernels")
        print(f"\nAfter two prompts, ten of new lengths compiled {new} kernels.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=MODELS, help="may be repeated")
    add("--modes", nargs="+", default=["default", "reduce-overhead"], help="of torch.compile")
    add("--together", action="store_true", help="compile all at once, which slows first calls")
    add("--profile", type=Path, help="write each side's report and kernels' times in this folder")
    add("--train", action="store_true", help=f"time a step of training, of {' or '.join(TRAINED)}")
    add("--small", action="store_true", help="try this script on the CPU, where times mean nothing")
    options = parser.parse_args()
    known = TRAINED if options.train else MODELS
    if unknown := [name for name in options.only or () if name not in known]:
        parser.error(f"--train has no {unknown[0]}; choose {' or '.join(TRAINED)}")
    if options.profile:
        options.profile.mkdir(parents=True, exist_ok=True)
    sides = measure(options.only or list(known), options)
    first = next(iter(sides.values()))[0].found
    print(f"\nMilliseconds, measured on {first.get('gpu')} with PyTorch {first.get('torch')}.")
    print_tables(sides, options.modes)
    results = [ours.found for _, ours in sides.values()]
    are_right = all(
        each and each["error"] <= max(TOLERANCE * each["eager_error"], LEAST_ERROR)
        for each in results
    )
    return 0 if are_right else 1


if __name__ == "__main__":
    sys.exit(main())
