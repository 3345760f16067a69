"""Training under the torch.compile back end: both graphs' products and norms run on CKC."""

import copy
import re

import ckc
import ckc.torch
import pytest
import torch
from ckc._torch.report import NO_KERNEL
from torch import nn
from torch._inductor.utils import run_and_get_code
from torch.utils.checkpoint import checkpoint

PRODUCTS = re.compile("linear|mm|matmul|conv|attention")
pytestmark = pytest.mark.usefixtures("compiles_whole")


def step(module, x):
    """The result, the gradients of a random weighting of it, and the buffers afterwards."""
    module.zero_grad()
    y = module(x := x.clone().requires_grad_())
    y.backward(torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y.dtype))
    return [y, x.grad, *(p.grad for p in module.parameters() if p.requires_grad), *module.buffers()]


def check(model, *inputs, inductor=False, tolerance=1e-4, **options):
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data.normal_()
    backend, reference = ckc.torch.Backend(inductor=inductor), copy.deepcopy(model)
    compiled = torch.compile(model, backend=backend, fullgraph=True, **options)
    for x in inputs:
        for ours, theirs in zip(step(compiled, x), step(reference, x), strict=True):
            limit = tolerance * max(theirs.abs().max().item(), 1)
            torch.testing.assert_close(ours, theirs, rtol=0, atol=limit)
    return backend


class Residual(nn.Sequential):
    def forward(self, x):
        return super().forward(x) + x


class Checkpointed(nn.Sequential):
    def forward(self, x):
        return checkpoint(super().forward, x, use_reentrant=False)


class Mixed(nn.Sequential):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(x)


def test_a_transformers_block(inductor):
    block = Residual(nn.LayerNorm(8), nn.Linear(8, 12), nn.GELU(), nn.Linear(12, 8))
    backend = check(nn.Sequential(block, nn.RMSNorm(8)), torch.randn(2, 5, 8), inductor=inductor)
    norms = {f"{name}_norm{end}": 1 for name in ("layer", "rms") for end in ("", "_backward")}
    assert backend.on_ckc == {"linear": 2, "mm": 4, **norms}
    # One addition joins a product, and the other the layer norm's gradient.
    assert (backend.fused["add"], backend.fused["gelu_backward"]) == (2, 1)
    assert set(backend.on_pytorch) == {"gelu", "sum"}


def test_convolutions_and_their_gradients(inductor):
    model = nn.Sequential(
        nn.Conv1d(4, 6, 3, stride=2, padding=1, groups=2),
        nn.GroupNorm(2, 6),
        nn.ConvTranspose1d(6, 3, 2, dilation=4, padding=1, output_padding=3),
    )
    backend = check(model, torch.randn(2, 4, 9), inductor=inductor)
    assert (backend.on_ckc["convolution_backward"], backend.on_pytorch) == (6, {})
    assert backend.on_ckc["group_norm_backward"] == 1


def residual_network():
    def layer():
        return nn.Conv2d(8, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8)

    return nn.Sequential(*layer(), nn.ReLU(), Residual(*layer(), nn.ReLU(), *layer()), nn.ReLU())


def test_a_residual_network_is_fused_and_stays_channels_last():
    model, x = residual_network(), torch.randn(3, 8, 5, 5)
    backend, (forward, backward) = run_and_get_code(check, model, x, inductor=True)
    assert backend.on_ckc["batch_norm"] == backend.on_ckc["batch_norm_backward"] == 3
    assert backend.fused == {"relu": 3, "add": 2, "threshold_backward": 2}
    # Only what the caller gets has the caller's layout: the result, and the input's gradient.
    for code in forward, backward:
        assert len(re.findall(r"(?:strided_cpu\(|\(buf\d+, )\(3, 8, 5, 5\), \(200, 25", code)) == 1
    # Each batch norm writes its running statistics over those that it reads.
    assert (
        len(re.findall(r"ckc_batch_norm\w+\(.*(, primals_\d+, primals_\d+),.*\1\)", forward)) == 3
    )


def test_batch_norm_of_long_rows_and_without_parameters(inductor):
    bare = nn.BatchNorm1d(2, affine=False, track_running_stats=False)
    model = nn.Sequential(bare, nn.BatchNorm1d(2, momentum=0.3))
    x = torch.randn(3, 2, 30000) * 2 + 1
    assert check(model, x, x + 1, inductor=inductor).on_ckc["batch_norm_backward"] == 4


def test_a_norm_whose_input_needs_no_gradient():
    layer, x = nn.LayerNorm(8), torch.randn(5, 8)
    gradients = [
        torch.autograd.grad(each(x), [*layer.parameters()], x)
        for each in (torch.compile(layer, backend="ckc"), layer)
    ]
    torch.testing.assert_close(*gradients)


def test_a_batch_norm_that_is_called_several_times_in_both_modes():
    class Shared(nn.BatchNorm1d):
        def forward(self, x):
            x = x + torch.nn.functional.batch_norm(x.detach(), *[*self.buffers()][:2], self.weight)
            return super().forward(super().forward(x).tanh()) + self.running_mean

    model, x = Shared(4), torch.randn(6, 4)
    backend = ckc.torch.Backend(inductor=False)
    pair = torch.compile(copy.deepcopy(model), backend=backend, fullgraph=True), model
    torch.testing.assert_close(*([each(x), *each.buffers()] for each in pair))
    assert backend.on_ckc == {"batch_norm": 2}


def test_frozen_layers_and_a_batch_norm_in_evaluation_mode():
    model = nn.Sequential(nn.Conv1d(4, 6, 3), nn.BatchNorm1d(6).eval(), nn.LayerNorm(7))
    model[0].weight.requires_grad = model[2].weight.requires_grad = False
    backend = check(model, torch.randn(2, 4, 9))
    assert backend.on_ckc["convolution_backward"] == 2
    assert {reason for _, reason in backend.left} == {NO_KERNEL}


def test_checkpointing_runs_the_forward_kernels_again(inductor):
    model = Checkpointed(nn.Conv1d(4, 6, 3), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(7, 8))
    reference = copy.deepcopy(model)
    backend = ckc.torch.Backend(inductor=inductor)
    x = torch.randn(2, 4, 9)
    found = step(torch.compile(model, backend=backend, fullgraph=True), x)
    # Eager checkpointing would update the running statistics twice.
    torch.testing.assert_close(found, step(nn.Sequential(*reference), x), atol=1e-4, rtol=1e-4)
    assert backend.on_ckc["batch_norm"] == 2


def test_autocast_and_the_casts_around_a_norm():
    class Wide(nn.LayerNorm):
        def forward(self, x):
            """As under autocast on a GPU."""
            return super().forward(x.float())

    model = Mixed(nn.Linear(8, 16), Wide(16), nn.Linear(16, 8), nn.BatchNorm1d(8))
    backend = check(model, torch.randn(12, 8), tolerance=3e-2)
    assert backend.on_ckc["layer_norm_backward"] == backend.on_ckc["batch_norm_backward"] == 1
    # The norm's gradient takes two casts, and each product that gives an f32 gradient takes one.
    assert backend.fused == {"to_copy": 5}


def test_symbolic_sizes_compile_once(compiles):
    model = nn.Sequential(nn.Conv1d(4, 8, 3, bias=False), nn.BatchNorm1d(8), nn.ReLU())
    inputs = [torch.randn(n, 4, length) for n, length in [(3, 21), (2, 30), (7, 13)]]
    backend = check(model, *inputs, inductor=True, dynamic=True)
    assert len(compiles) == backend.on_ckc.total() / len(inputs) == 5


def test_the_report_gives_a_gradient_the_reason_of_its_operator():
    model = nn.Sequential(nn.Conv1d(4, 6, 3), nn.LayerNorm(7)).double()
    left = dict(check(model, torch.randn(2, 4, 9).double()).left.keys())
    assert left.keys() >= {"convolution_backward", "native_layer_norm_backward"}
    assert set(left.values()) == {"CKC does not take float64"}


@pytest.mark.parametrize("name", ["resnet50", "llama"])
def test_ten_steps_follow_pytorchs_loss(name):
    from models.catalog import TRAINED

    model, loss = TRAINED[name](True)
    backend, losses = ckc.torch.Backend(inductor=False), []
    for each in torch.compile(copy.deepcopy(model), backend=backend, fullgraph=True), model:
        optimizer = torch.optim.SGD(each.parameters(), lr=0.003, momentum=0.5)
        losses.append([])
        for _ in range(10):
            optimizer.zero_grad()
            (value := loss(each)).backward()
            optimizer.step()
            losses[-1].append(value.item())
    torch.testing.assert_close(*losses, rtol=2e-3, atol=0)
    assert losses[0][-1] < 0.99 * losses[0][0]
    assert not [each for each in backend.on_pytorch if PRODUCTS.search(each) or "norm" in each]
    assert {reason for _, reason in backend.left} == {NO_KERNEL}


def test_the_benchmarks_step_of_training():
    from models.catalog import training_step

    model, x = nn.Linear(8, 4, bias=False), torch.randn(5, 8)
    before = model.weight.detach().clone()
    step = training_step(lambda compiled: compiled(x).float().sum(), 0.5, autocasts=True)
    with torch.no_grad():
        gradient = step(torch.compile(model, backend=ckc.torch.Backend(inductor=False)))
    torch.testing.assert_close(gradient, x.bfloat16().float().sum(0).expand(4, 8))
    torch.testing.assert_close(model.weight, before - 0.5 * gradient)
