"""PyTorch's own samples of the operators that the back end takes.

A seeded few of each run by default, and all of them with CKC_OPINFO=all.
"""

import os
import random

import ckc.torch
import pytest
import torch

PRODUCTS = ["mm", "bmm", "addmm", "baddbmm", "matmul", "einsum", "tensordot"]
LAYERS = ["linear", "scaled_dot_product_attention", "layer_norm", "rms_norm", "group_norm"]
LAYERS += [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)]
SAMPLES = None if os.environ.get("CKC_OPINFO") == "all" else 3


def widened(x):
    return x.double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("target", "dtype", "tolerance"),
    [("gfx942", torch.float32, 1e-4), ("gfx1100", torch.float16, 5e-3)],
    ids=["gfx942-f32", "gfx1100-f16"],
)
@pytest.mark.parametrize("name", PRODUCTS + [f"nn.functional.{each}" for each in LAYERS])
def test_samples_agree_with_pytorch_in_f64(name, target, dtype, tolerance, caplog):
    from torch.testing._internal.common_methods_invocations import op_db

    op = next(each for each in op_db if each.name == name)
    function = (
        torch.einsum if name == "einsum" else torch._utils._import_dotted_name(f"torch.{name}")
    )
    torch.manual_seed(0)
    samples = [each for each in op.sample_inputs("cpu", dtype) if not each.kwargs.get("dropout_p")]
    random.Random(0).shuffle(samples)
    backend, taken = ckc.torch.Backend(inductor=False), 0
    for sample in samples:
        args = (*sample.args, sample.input) if name == "einsum" else (sample.input, *sample.args)
        options = sample.kwargs
        if name.endswith("rms_norm"):
            # The default depends on the type.
            options = {"eps": 1e-5} | options
        torch._dynamo.reset()
        before = backend.on_ckc.total()
        with torch.no_grad(), ckc.device(target=target):
            actual = torch.compile(lambda a, k: function(*a, **k), backend=backend)(args, options)
        wide_args, wide_options = torch.utils._pytree.tree_map(widened, (args, options))
        expected = function(*wide_args, **wide_options)
        assert (actual.dtype, actual.shape) == (dtype, expected.shape)
        if backend.on_ckc.total() > before:
            scale = max(float(expected.abs().max()), 1)
            torch.testing.assert_close(actual.double(), expected, atol=tolerance * scale, rtol=0)
            if (taken := taken + 1) == SAMPLES:
                break
    assert taken
    assert "runs eagerly" not in caplog.text
    print(f"{name}: {taken} of {len(samples)} on CKC; left: {set(backend.left)}")
