"""PyTorch operators under `torch.ops.ckc`, and the `torch.compile` back end `"ckc"`.

Importing this module registers the operators. It needs PyTorch, which `ckc` itself does not.
"""

import torch._dynamo

from ckc._torch import kernels as kernels
from ckc._torch import ops as ops
from ckc._torch.backend import Backend, backend

__all__ = ["Backend", "backend"]

# An installed package names its back end in its metadata; a build folder has none.
if "ckc" not in torch._dynamo.list_backends(exclude_tags=()):
    torch._dynamo.register_backend(backend, name="ckc")
