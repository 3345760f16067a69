"""bench/first_run.py, on the stand-ins for HIP and for CUDA's driver."""

import getpass
import json
import platform
import re
import signal
import subprocess
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

import first_run
import pytest
from hardware import cases, machine, markdown, peer, probes
from hardware.report import Report, scrub
from hardware.session import Session
from sweep import AMD_TARGETS, build_folder

from tools import call

# Python with its standard library alone, as after scripts/quickstart.
COMMAND = [sys.executable, "-S", first_run.__file__]
REPORT = Path("ckc-first-run.md")


@pytest.fixture(autouse=True)
def with_emulated_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CKC_BUILD_DIR", str(build_folder()))
    monkeypatch.setenv("CKC_HIP_LIBRARY", str(build_folder() / "lib/libckc-hip-emulator.so"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    fake_torch("raise ImportError('no')")


def fake_torch(source):
    Path("torch.py").write_text(source)


def run(options, status):
    done = subprocess.run([*COMMAND, *options.split()], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def read():
    text, data = REPORT.read_text("utf-8").split("```json")
    return text, json.loads(data.removesuffix("```\n"))


def test_a_run_on_the_stand_in(tmp_path):
    fake_torch(f"raise ImportError('no {tmp_path}/libx.so for {getpass.getuser()}')")
    done = run("--only operators.pool,denormals.f16_op*,speed.gemm_[s8][m1]*,random --random 2", 0)
    text, data = read()
    assert "[8/8]" in done.stdout
    assert "All is right: 8 of 8 passed. Nothing ran on a GPU." in text
    assert re.search(r"Target: gfx942, through HIP \d\.\d", text)
    assert "not compared, since it failed to start: ImportError: no <path> for <name>" in text
    assert "None: the stand-in's times are the host's" in text
    assert "| random | 2 | 2 | 0 |" in text
    assert "| f16_operand | kept | kept |" in text
    assert (data["ckc_first_run"], data["state"]) == (1, "finished")
    assert data["left_out"] == {"speed.gemm_8192": "too large for the stand-in"}
    assert not any(each["measured_us"] for each in data["results"])
    modelled = [each["modelled"] for each in data["results"] if "modelled" in each]
    assert len(modelled) == 4
    assert all(0 < each["matrix_pipe_use"] <= 1 < each["launch_cycles"] for each in modelled)
    assert not re.search(r"[\s\"']/\w+/", REPORT.read_text("utf-8"))
    page = (Path(__file__).parents[2] / "docs/first-run.md").read_text("utf-8")
    assert all(f"`{name}`" in page for name in [*data, *cases.GROUPS])


def test_hangs_are_recorded_and_the_run_goes_on():
    run("--only operators.gemm_f32,operators.gemm_i8 --timeout 0.001", 1)
    text, data = read()
    assert [each["verdict"] for each in data["results"]] == ["hang", "hang"]
    assert "Something is wrong: 0 of 2 passed; hang: 2." in text
    call("ck-run", re.search("ck-run (.*)", text)[1])


def test_an_nvidia_gpu_whose_kernels_all_fail(monkeypatch):
    # This stand-in runs nothing.
    monkeypatch.setenv("CKC_HIP_EMULATOR_TARGETS", "none")
    monkeypatch.setenv("CKC_CUDA_LIBRARY", str(build_folder() / "test/mock/libcuda.so.1"))
    fake_torch(
        "__version__ = '2.9+cpu'\nclass cuda: is_available = lambda: False",
    )
    run("--only speed.gemm_small", 1)
    text, data = read()
    assert "GPU: mock 0, 132 compute units, 1830 MHz\n- Target: sm_90a, through CUDA" in text
    assert "PyTorch: 2.9+cpu; not compared, since this build of it does not see the GPU" in text
    assert "Something is wrong: 0 of 4 passed" in text
    assert all(each["target"] == "sm_90a" for each in data["results"])


@pytest.mark.parametrize(
    ("number", "status", "state"),
    [(signal.SIGTERM, 1, "interrupted"), (signal.SIGKILL, -signal.SIGKILL, "unfinished")],
)
def test_an_interrupted_run_keeps_what_it_has(number, status, state, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*COMMAND, "--only", "operators.gemm_*"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("[2/"))
        process.send_signal(number)
        assert process.wait() == status
    text, data = read()
    assert f"The run is incomplete ({state})" in text
    assert 1 <= len(data["results"]) < data["planned"]


def test_what_cannot_start_exits_with_2(monkeypatch):
    assert "--only chooses no case" in run("--only nothing", 2).stderr
    assert "is not such a report" in run("-o torch.py", 2).stderr
    monkeypatch.setenv("CKC_HIP_EMULATOR_TARGETS", "none")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "no GPU was found" in run("", 2).stderr
    assert not REPORT.exists()


def test_tools_are_found_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(build_folder() / "bin"))
    monkeypatch.setenv("CKC_BUILD_DIR", "nowhere")
    run("--only operators.permute", 0)
    monkeypatch.setenv("PATH", "nowhere")
    assert "run scripts/quickstart" in run("", 2).stderr


def run_as_hardware(only):
    """Run a session that takes the stand-in for a GPU, and PyTorch for one that sees it."""
    with closing(peer.Peer()) as torch:
        report = Report(machine.identify(torch) | {"why_no_pytorch": ""})
        report.machine["gpu"]["is_hardware"] = True
        Session(report, torch, Namespace(only=only, random=0, timeout=100, output=REPORT)).run()
    report.state = "finished"
    return report


WORKER = """
import os, sys, time
from hardware import torch_worker

def measure(problem, device):
    print("a library's chatter")
    if "crash" in problem:
        os.abort()
    time.sleep(100 * ("hang" in problem))
    return {"measured_us": 30.0}

torch_worker.measure = measure
torch_worker.serve()
"""


def test_times_stand_beside_pytorchs_and_the_models(monkeypatch):
    monkeypatch.setattr(peer, "COMMAND", [sys.executable, "-c", WORKER])
    report = run_as_hardware("speed.gemm_small")
    for result, time in zip(report.results, (20, 10, 40, 50), strict=True):
        result |= {"measured_us": time, "estimated_us": 5}
        result["modelled"] |= {"launch_cycles": 30000, "matrix_pipe_use": 0.5}
    text = markdown.render(report)
    assert "| speed.gemm_small | 20.0 |  | 10.0 | 30.0 | 1.50 |" in text
    assert "| speed.gemm_small | 20.0 | 5.0 | 4.00 | 50% | 30000 | 1500 |" in text


def test_pytorch_may_crash_or_hang(monkeypatch):
    monkeypatch.setattr(peer, "COMMAND", [sys.executable, "-c", WORKER])
    monkeypatch.setattr(peer, "SECONDS", 3)
    with closing(peer.Peer()) as torch:
        assert "it ended" in torch.ask("crash")["error"]
        assert "no answer" in torch.ask("hang")["error"]
        assert torch.ask("gemm") == {"measured_us": 30}


def test_a_large_case_that_does_not_fit_is_left_out(monkeypatch):
    monkeypatch.setenv("CKC_HIP_EMULATOR_MIB", "64")
    report = run_as_hardware("hard.past_4_gib")
    assert report.left_out == {"hard.past_4_gib": "too large for the GPU's memory"}
    assert report.is_right()


def test_a_chip_that_flushes_otherwise_than_the_emulator_is_wrong(monkeypatch, tmp_path):
    def probe(target):
        monkeypatch.setenv("CKC_HIP_EMULATOR_TARGETS", target)
        return probes.run(
            "denormals.f16_operand", {"target": target, "backend": "hip"}, tmp_path, 9
        )

    assert (probe("gfx942")["chip"], probe("gfx90a")["chip"]) == (2**-4, 0)
    monkeypatch.setattr(probes, "_compute", lambda line, device, *_: float(device == "emulator"))
    assert probe("gfx942")["verdict"] == "differs"


def test_messages_lose_the_hosts_name():
    assert scrub(f"{platform.node()}: c[1/2] is 1/3") == "<name>: c[1/2] is 1/3"


def test_every_operator_has_a_case():
    page = (Path(__file__).parents[2] / "docs/reference/operators.md").read_text("utf-8")
    operators = {case.line.split()[0] for case in cases.OPERATORS.values()}
    assert operators == set(re.findall(r"^## `(.+)`", page, re.MULTILINE))


def test_pytorch_has_every_timed_case(monkeypatch):
    torch = pytest.importorskip("torch")
    import torch_peer

    monkeypatch.setattr(torch_peer, "draw", lambda _, *shape: torch.empty(shape, device="meta"))
    for case in cases.SPEED.values():
        torch_peer.make_call(case.line, "meta")


@pytest.mark.parametrize("chip", [*AMD_TARGETS, "sm_80", "sm_90a"])
def test_every_case_has_a_schedule(chip):
    chosen = cases.for_chip(chip) | {n: c for n, c in probes.PROBES.items() if c.suits(chip)}
    Path("a.problems").write_text("".join(f"{n}: {case.line}\n" for n, case in chosen.items()))
    call("ck-tune", f"a.problems --target {chip} --list --candidates 1")


@pytest.mark.parametrize(
    ("name", "chip", "instruction"),
    [
        ("wide_store", "gfx942", r"buffer_store_dwordx4 .*\], s\d+"),
        ("packed_f32", "gfx950", "v_pk_mul_f32"),
        ("dual_issue", "gfx1100", "v_dual_fmac_f32"),
        ("chained_mfmas", "gfx950", "v_mfma"),
        ("half_register_fp8", "gfx942", "v_cvt_pk_fp8_f32"),
        ("long_run_of_loads", "gfx90a", r"(\tbuffer_load.*\n){8}"),
    ],
)
def test_an_erratums_case_has_its_instruction(name, chip, instruction):
    line = cases.ERRATA[name].line
    assert re.search(
        instruction, call("ck-compile", f"{line} --target {chip} --emit asm -o -").stdout
    )
