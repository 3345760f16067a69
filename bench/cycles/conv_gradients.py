"""The modelled use of the matrix pipe in the default kernels for convolution's gradients."""

import workloads
from comparison import kernels
from comparison.markdown import table

TARGETS = ("gfx942", "gfx950")
# Enough to meet each phase of a strided data gradient.
ROUNDS = 4


def cells(problem: list[str], target: str) -> list[str]:
    options = f"--target {target} --device emulator --no-checks --rounds {ROUNDS}"
    report = kernels.run(problem, options)
    cycles = report["cycles"]
    busy = sum(each["matrix_pipe_use"] * each["launch_cycles"] for each in cycles["kernels"])
    scratch = max(each["scratch_bytes"] for each in report["kernels"])
    whole = busy / cycles["launch_cycles"]
    return [f"{cycles['matrix_pipe_use']:.0%}", f"{whole:.0%}", str(scratch)]


def report() -> str:
    header = [f"{target}: hottest loop|All kernels|Scratch" for target in TARGETS]
    rows = [
        [f"`{each.name.partition('.')[2]}`"]
        + [cell for target in TARGETS for cell in cells(each.problem, target)]
        for each in workloads.conv_gradients()
    ]
    return table("|".join(["Modelled pipe use", *header]), rows)
