"""Running the cycle model, on CKC's kernels and on those in a folder of peers."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from comparison import kernels


@dataclass(frozen=True)
class Figures:
    """What the model says of a kernel's hottest loop."""

    matrix_pipe_use: float
    cycles_per_iteration: float


def run(args: list[str]) -> Figures:
    """Model the kernel that these arguments of ck-run launch."""
    # Some kernels in assembly leave out wait states that the emulator's checks ask for.
    args = [arg for arg in args if arg != "--no-checks"]
    cycles = kernels.run(args, "--device emulator --no-checks --cycles")["cycles"]
    if cycles["cycles_per_iteration"] is None or not cycles["matrix_pipe_use"]:
        raise kernels.ToolError(f"ck-run {' '.join(args)}: no loop runs a matrix instruction")
    return Figures(cycles["matrix_pipe_use"], cycles["cycles_per_iteration"])


def peer_args(folder: Path) -> list[str]:
    """Return the arguments of ck-run that launch the kernel in a subfolder of peers."""
    try:
        rest = shlex.split((folder / "args").read_text("utf-8"))
    except ValueError as error:
        raise kernels.ToolError(f"{folder / 'args'} is not a command line: {error}") from error
    return [str(folder / "kernel.hsaco"), "--manifest", str(folder / "manifest.json"), *rest]


def run_peer(peers: Path | None, name: str) -> Figures | None:
    """Model the kernel in the subfolder `name` of `peers`. Return None if there is none."""
    if peers is None or not (peers / name).is_dir():
        return None
    return run(peer_args(peers / name))
