"""One model under one back end, in a process of its own, so that its first call is cold.

It prints a line of JSON once it has compiled, and another for each mode that it then reads.
"""

import copy
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch

from models.catalog import MODELS, TRAINED, Run, training_step


def _milliseconds(run: Run, model: Any, calls: int) -> float:
    """From an idle GPU to an idle GPU, so that the host's time counts where it is the longer."""
    synchronize = torch.cuda.synchronize if next(model.parameters()).is_cuda else lambda: None
    synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        torch.compiler.cudagraph_mark_step_begin()
        run(model)
    synchronize()
    return (time.perf_counter() - start) * 1e3 / calls


def _compiled_files() -> int:
    return sum(path.is_file() for path in Path(os.environ["CKC_CACHE_DIR"]).rglob("*"))


def _kernels(run: Run, model: Any) -> list[tuple[str, float]]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        _milliseconds(run, model, 1)
    events = sorted(profile.events(), key=lambda event: event.time_range.start)
    return [(x.name, x.device_time) for x in events if x.device_type.name == "CUDA"]


def _build(name: str, trains: bool, is_small: bool) -> tuple[Any, Run, Any]:
    """The model, how to run it, and the result of that in f32."""
    if trains:
        # With no learning rate the weights stay as they are, and so every step has one result.
        model, loss = TRAINED[name](is_small)
        run, exactly = (training_step(loss, 0, autocasts) for autocasts in (True, False))
    else:
        model, run = MODELS[name](is_small)
        exactly = run
    return model, run, exactly(copy.deepcopy(model).float())


@torch.no_grad()  # type: ignore[untyped-decorator]
def main(
    name: str, backend: str, modes: list[str], profiles: str, trains: bool, is_small: bool
) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    model, run, expected = _build(name, trains, is_small)
    is_decode = name == "decode"
    repeats, calls = (1, 1) if is_small else (5, 2 if is_decode else 10)

    def error(result: Any) -> float:
        return 0 if is_decode else float((result - expected).norm() / expected.norm())

    place = "the CPU and the emulator" if is_small else torch.cuda.get_device_name()
    found: dict[str, Any] = {"gpu": place, "torch": torch.__version__}
    found["eager_error"] = error(run(model))
    compiled = {"eager": model}
    for mode in modes:
        start = time.perf_counter()
        if backend == "ckc":
            import ckc.torch
        compiled[mode] = torch.compile(model, backend=backend, mode=mode)
        result = run(compiled[mode]).float()
        found.setdefault("first_call_s", (result.sum().item(), time.perf_counter() - start)[1])
        found["error"] = max(error(result), found.get("error", 0))
        if backend == "ckc":
            found.setdefault("report", ckc.torch.backend.report())
        _milliseconds(run, compiled[mode], 1 if is_decode or is_small else 3)
        if profiles and mode == modes[0]:
            profile = found | {"kernels": _kernels(run, compiled[mode])}
            Path(profiles, f"{name}.{backend}.json").write_text(json.dumps(profile))
    before = _compiled_files()
    print(json.dumps(found), file=answers, flush=True)
    for line in sys.stdin:
        mode = line.strip()
        times = [_milliseconds(run, compiled[mode], calls) for _ in range(repeats)]
        answer = {"ms": statistics.median(times), "new_kernels": _compiled_files() - before}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
