#!/usr/bin/env python3
"""Compare one program with `dyn` sizes against a fixed-size program at each size.

  dyn_sizes.py estimate sm_90a      the cost model's estimates, with no GPU
  dyn_sizes.py bundle sm_90a gpu    makes the folder `gpu`, to copy to a GPU machine
  gpu/dyn_sizes.py time gpu         there: verifies, times and compares

The exit status is 1 if a `dyn` program is wrong, or more than 20% slower at some size.
"""

import argparse
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

GOAL = 1.2
BUILD = Path(os.environ.get("CKC_BUILD_DIR", Path(__file__).resolve().parents[1] / "build"))


@dataclass(frozen=True)
class Family:
    name: str
    problem: str
    sizes: dict[str, tuple[int, ...]]
    """The values of each flag that is `dyn`."""

    def points(self) -> Iterator[dict[str, int]]:
        for values in product(*self.sizes.values()):
            yield dict(zip(self.sizes, values, strict=True))

    def line(self, point: dict[str, Any]) -> str:
        return self.problem + "".join(f" --{flag} {value}" for flag, value in point.items())

    def label(self, point: dict[str, int]) -> str:
        return ".".join([self.name, *map(str, point.values())])


# Sizes that fill their tiles, sizes just past those, and others between.
ROWS = (1, 2, 8, 16, 17, 32, 50, 64, 65, 128, 200, 256, 257, 512, 700, 1024, 1500, 2048, 4096, 9000)
DECODE = "attention --heads 32 --kv-heads 8 --seq 1 --dim 128 --page-size 16 --layout bshd"
FAMILIES = [
    Family("square", "gemm --n 4096 --k 4096", {"m": ROWS}),
    Family("qkv", "gemm --n 2304 --k 768 --epilogue bias", {"m": ROWS}),
    Family("down", "gemm --n 4096 --k 14336 --dtype bf16", {"m": ROWS}),
    Family("decode", DECODE, {"batch": (1, 3, 8, 32, 100), "kv-seq": (1, 100, 1024, 5000, 32768)}),
]

#: For each point's label, the microseconds of the fixed-size and of the `dyn` program.
Times = dict[str, tuple[float, float]]


def call(tool: str, line: str) -> str:
    return subprocess.check_output([BUILD / "bin" / tool, *line.split()], text=True)


def holds(formula: str | int, point: dict[str, int]) -> bool:
    """Evaluate a condition from a manifest that this script compiled."""
    names: dict[str, Any] = {flag.replace("-", "_"): value for flag, value in point.items()}
    names["ceildiv"] = lambda a, b: -(-a // b)
    return bool(eval(str(formula).replace("&&", "and").replace("/", "//"), names))


def estimate(family: Family, target: str) -> Times:
    """Estimate the schedule of each size's variant as if it were compiled for that size."""

    def first(line: str) -> float:
        listed = call("ck-tune", f"{line} --target {target} --list --json --candidates 1")
        return float(json.loads(listed.splitlines()[0])["estimated_us"])

    with TemporaryDirectory() as folder:
        line = family.line(dict.fromkeys(family.sizes, "dyn"))
        report = call("ck-compile", f"{line} --target {target} --manifest {folder}/m --report")
        manifest = json.loads(Path(folder, "m").read_text())
    schedules = dict(re.findall(r"^kernel (\S+)\n(?:  when .*\n)?  schedule +(\S+)", report, re.M))
    times = {}
    for point in family.points():
        plan = next((each for each in manifest["variants"] if holds(each["when"], point)), manifest)
        line, schedule = family.line(point), schedules[plan["kernels"][0]["name"]]
        times[family.label(point)] = first(line), first(f"{line} --schedule {schedule}")
    return times


def make_bundle(families: list[Family], target: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = [
        f"{family.label(point)}.{kind}: {family.line(point)} {option}\n"
        for family in families
        for point in family.points()
        for kind, option in (("fixed", ""), ("dyn", f"--dyn {','.join(family.sizes)}"))
    ]
    problems = folder / "dyn_sizes.problems"
    problems.write_text("".join(lines))
    options = ["--target", target, "--candidates", "1", "--bundle", f"{folder}/dyn_sizes.bundle"]
    subprocess.check_call([BUILD / "bin/ck-tune", problems, *options])
    shutil.copy(BUILD / "bin/ck-bench", folder)
    shutil.copy(__file__, folder)


def run_bundle(families: list[Family], folder: Path) -> list[dict[str, Any]]:
    only = ",".join(f"{family.name}.*" for family in families)
    command = [f"{folder.resolve()}/ck-bench", f"{folder}/dyn_sizes.bundle", "--only", only]
    command += ["--reference", "0.5", "--loaders", str(os.cpu_count()), "--time", "--json"]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if run.returncode not in (0, 1):
        sys.exit(run.returncode)
    return [json.loads(line) for line in run.stdout.splitlines()]


def measured(family: Family, results: list[dict[str, Any]]) -> Times:
    """A program that did not pass has no time, which is given as NaN."""
    passed = {each["name"]: each["measured_us"] for each in results if each["verdict"] == "pass"}
    return {
        label: (passed.get(f"{label}.fixed", math.nan), passed.get(f"{label}.dyn", math.nan))
        for label in map(family.label, family.points())
    }


def print_table(family: Family, times: Times, kind: str) -> bool:
    """Return whether every size meets the goal."""
    print(f"\n`{family.problem}`\n\n| {', '.join(family.sizes)} ", end="")
    print(f"| Fixed, {kind} us | `dyn`, {kind} us | Ratio |\n|---|---|---|---|")
    ratios = [dynamic / fixed for fixed, dynamic in times.values()]
    for point, (fixed, dynamic), ratio in zip(family.points(), times.values(), ratios, strict=True):
        sizes = ", ".join(map(str, point.values()))
        print(f"| {sizes} | {fixed:.1f} | {dynamic:.1f} | {ratio:.2f} |")
    met = sum(ratio <= GOAL for ratio in ratios)
    print(
        f"\n{family.name}, {kind}: {met} of {len(ratios)} sizes are within {GOAL - 1:.0%};"
        f" worst ratio {max(ratios):.2f}, geometric mean {statistics.geometric_mean(ratios):.2f}"
    )
    return met == len(ratios)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = [family.name for family in FAMILIES]
    parser.add_argument("--only", action="append", choices=names, help="may be repeated")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("estimate").add_argument("target")
    bundle = commands.add_parser("bundle")
    bundle.add_argument("target")
    for command in bundle, commands.add_parser("time"):
        command.add_argument("folder", type=Path)
    options = parser.parse_args()
    families = [family for family in FAMILIES if family.name in (options.only or names)]

    if options.command == "bundle":
        make_bundle(families, options.target, options.folder)
        return 0
    if options.command == "estimate":
        print(f"The cost model's estimates for {options.target}. These are not measured times.")
        met = [print_table(each, estimate(each, options.target), "estimated") for each in families]
        return 0 if all(met) else 1
    results = run_bundle(families, options.folder)
    for each in results:
        if each["verdict"] != "pass":
            print(f"{each['name']}: {each['verdict']}: {each['message']}")
    if not any(each["measured_us"] for each in results):
        sys.exit("nothing was timed, as only a GPU gives times; `estimate` needs none")
    print(f"Measured on {results[0]['device']}.")
    met = [print_table(each, measured(each, results), "measured") for each in families]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
