"""Running the tools, with NumPy arrays for files."""

import json
import os
import re
import shlex

import numpy as np
from sweep import run_tool

#: The target of a GPU that takes the emulator's place, whichever target a test names.
GPU = os.environ.get("CKC_TEST_GPU", "")


def call(tool, line, status=0):
    result = run_tool(tool, shlex.split(line))
    assert result.returncode == status, f"{tool} {line}\n{result.stdout}{result.stderr}"
    return result


def verify(line):
    """Return ck-run's report of a run that passed."""
    device = "cuda" if GPU.startswith("sm_") else "hip" if GPU else "emulator"
    if GPU:
        line = re.sub(r"--target \S+", "", line) + f" --target {GPU}"
    report = json.loads(call("ck-run", f"{line} --device {device} --verify --json").stdout)
    assert report["status"] == "pass"
    assert GPU or report["checks"]
    return report


def emulate(line):
    call("ck-run", f"{line} --device emulator")


def compute(folder, line, outputs, run=verify, **inputs):
    """Return the named outputs. By default the run is verified too, which tests the reference."""
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    files = [f"--in {name}={shlex.quote(str(folder / name))}.npy" for name in inputs]
    files += [f"--out {name}={shlex.quote(str(folder / name))}.npy" for name in outputs.split()]
    run(f"{line} {' '.join(files)}")
    arrays = [np.load(folder / f"{name}.npy") for name in outputs.split()]
    return arrays[0] if len(arrays) == 1 else arrays


def refusal(line, tool="ck-run"):
    return call(tool, line, status=2).stderr
