"""The cycle model on the default kernels for attention's gradient, and on AITER's."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import workloads
from comparison import kernels, problems
from comparison.markdown import table

from cycles import model

TARGETS = ("gfx942", "gfx950")
OPTIONS = "--device emulator --no-checks"

ROUNDS = 2
# Under a mask workgroups differ in length, which moves a loop's pipe use a little.
MASKED_ROUNDS = 4
# It moves a launch's cycles a lot, so those need a sample with all the blocks of a head.
WHOLE_HEAD_ROUNDS = 32
# In the default order, for XCDs, that sample has too many short blocks. The order serves the L2,
# which the model lacks.
PLAIN_ORDER = ["--schedule", "dies=1,dq_dies=1"]

COMPARED = (
    f"attention-bwd --batch {problems.BATCH} --heads {problems.HEADS} --seq {problems.TOKENS}"
    f" --dim {problems.HEAD_SIZE} --dtype bf16 --init o=normal --init lse=constant:9"
)
# In the names of AITER's folders: its kernels for the row terms, the products, and rounding dQ.
AITER_PARTS = ("-rows", "", "-convert")


@dataclass(frozen=True)
class Pass:
    """What the model says of all the kernels of a backward pass."""

    loops: list[float]
    """The pipe's use in the hottest loop of each kernel that has matrix instructions."""
    cycles: float
    scratch_bytes: int
    """The most that one of CKC's kernels takes."""


def run(launches: list[list[str]], rounds: int) -> Pass:
    """Model the programs that these arguments of ck-run launch, one after another."""
    reports: list[dict[str, Any]] = [
        kernels.run(args, f"{OPTIONS} --rounds {rounds}") for args in launches
    ]
    modelled = [each for report in reports for each in report["cycles"]["kernels"]]
    # A report lists only the kernels that CKC compiled.
    compiled = [each for report in reports for each in report["kernels"]]
    return Pass(
        [(each["loop"] or each)["matrix_pipe_use"] for each in modelled if each["matrix_pipe_use"]],
        sum(each["launch_cycles"] for each in modelled),
        max((each["scratch_bytes"] for each in compiled), default=0),
    )


def ours(problem: list[str], target: str, rounds: int) -> Pass:
    found = run([[*problem, "--target", target]], rounds)
    if len(found.loops) != 2:
        raise kernels.ToolError(
            f"{' '.join(problem)} has {len(found.loops)} kernels with matrix instructions on"
            f" {target}, but the table has columns for two: dK and dV, then dQ"
        )
    return found


def aiters(peers: Path | None, is_causal: bool, target: str) -> Pass | None:
    operator = "causal-attention-bwd" if is_causal else "attention-bwd"
    names = [f"aiter-{operator}{part}-bf16-{target}" for part in AITER_PARTS]
    if peers is None or not any((peers / name).is_dir() for name in names):
        return None
    # Its causal workgroups each take a long and a short block, and so are nearly alike.
    rounds = MASKED_ROUNDS if is_causal else ROUNDS
    return run([model.peer_args(peers / name) for name in names], rounds)


def report() -> str:
    rows = []
    for each in workloads.attention_gradients():
        row = [f"`{each.name.partition('.')[2]}`"]
        for target in TARGETS:
            rounds = MASKED_ROUNDS if "--mask" in each.problem else ROUNDS
            found = ours([*each.problem, *each.run_options], target, rounds)
            row += [*(f"{use:.0%}" for use in found.loops), str(found.scratch_bytes)]
        rows.append(row)
    header = [f"{target}: dK and dV|dQ|Scratch" for target in TARGETS]
    return table("|".join(["Modelled pipe use", *header]), rows)


def _cells(found: Pass | None) -> list[str]:
    if found is None:
        return ["absent", "absent"]
    return [", ".join(f"{use:.0%}" for use in found.loops), f"{found.cycles / 1e6:.2f}"]


def report_beside_aiter(peers: Path | None) -> str:
    rows = []
    for target, is_causal in itertools.product(TARGETS, (False, True)):
        if is_causal:
            own = ours([*COMPARED.split(), "--mask", "b", *PLAIN_ORDER], target, WHOLE_HEAD_ROUNDS)
        else:
            own = ours([*COMPARED.split(), "--mask", "0"], target, ROUNDS)
        theirs = aiters(peers, is_causal, target)
        ratio = f"{theirs.cycles / own.cycles:.2f}" if theirs else ""
        rows.append(
            ["causal" if is_causal else "no mask", target, *_cells(own), *_cells(theirs), ratio]
        )
    header = "Modelled|Chip|CKC: pipe use|Mcycles|AITER: pipe use|Mcycles|AITER's cycles over CKC's"
    return table(header, rows)
