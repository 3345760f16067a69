"""Finds the package in the build folder. The tests are skipped in a build without it."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("CKC_BUILD_DIR", ROOT / "build")).resolve()
sys.path.insert(0, str(BUILD / "python"))


class NotBuilt(pytest.Module):
    def collect(self):
        pytest.skip("this build has no Python package; see docs/python.md")


def pytest_pycollect_makemodule(module_path, parent):
    if not list(BUILD.glob("python/ckc/_native.*.so")):
        return NotBuilt.from_parent(parent, path=module_path)
    return None


@pytest.fixture
def environment():
    """For a process that is to find the package and the tools."""
    path = f"{BUILD / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return os.environ | {"PATH": path, "PYTHONPATH": str(BUILD / "python")}


@pytest.fixture
def compiles(monkeypatch):
    """The IR of each program that is compiled, or taken from the cache on disk, during a test."""
    from ckc import _native

    texts, compile = [], _native.compile

    def recording(source, *others):
        texts.append(source.text)
        return compile(source, *others)

    monkeypatch.setattr(_native, "compile", recording)
    return texts


@pytest.fixture
def compiles_whole(caplog):
    """Seeds PyTorch and resets Dynamo, and fails a test in which a graph falls back to eager."""
    import torch

    torch.manual_seed(0)
    torch._dynamo.reset()
    yield
    assert not [each for each in caplog.get_records("call") if "runs eagerly" in each.getMessage()]


@pytest.fixture(params=[False, True], ids=["eager", "inductor"])
def inductor(request):
    return request.param
