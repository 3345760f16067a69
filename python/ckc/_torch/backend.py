"""The `torch.compile` back end. CKC takes what it has kernels for, and Inductor the rest."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.exc import RestartAnalysis, SkipFrame
from torch._functorch.aot_autograd import make_boxed_func

from ckc import _devices
from ckc._errors import InputError
from ckc._torch import capture, fast_paths, flex, recorded_copies, sites
from ckc._torch.calls import TYPES
from ckc._torch.report import Counts, Ledger
from ckc._torch.rewrite import PRODUCTS, rewrite

aten = torch.ops.aten
_Compiled = Callable[..., Any]
#: Inductor's options that need every kernel to be callable from C++.
_NOT_FROM_PYTHON = ("cpp_wrapper", "fx_wrapper")


def _inductor_options(mode: str | None, options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Raises as `backend="inductor"` does for a mode or an option that it does not know."""
    return dict(torch._TorchCompileInductorWrapper(mode, options, None).config)


def _copy(module: Any) -> Any:
    return torch.fx.GraphModule(module, copy.deepcopy(module.graph))


def _cause(error: Exception) -> Exception:
    """PyTorch's compilers wrap what is raised under them."""
    return getattr(error, "inner_exception", error)


def _warn(compiler: str, error: Exception) -> str:
    """Returns the reason for the report."""
    cause = _cause(error)
    culprit = "CKC" if isinstance(cause, InputError) else compiler
    summary = (str(cause).strip() or type(cause).__name__).splitlines()[0]
    reason = f"{culprit} could not compile its graph ({summary})"
    _devices.log.warning("ckc: part of a model runs eagerly, as %s", reason)
    _devices.log.debug("ckc: the cause was", exc_info=error)
    return reason


def _as_matrices(table: Mapping[Any, Any]) -> dict[Any, Any]:
    """Decompositions that turn vectors into matrices. Other types than CKC's get `table`'s."""
    products: dict[Any, _Compiled] = {
        aten.dot.default: lambda a, b: aten.mm(a[None], b[:, None]).view(()),
        aten.mv.default: lambda a, b: aten.mm(a, b[:, None]).squeeze(1),
    }

    def decompose(op: Any, a: Any, b: Any) -> Any:
        chosen = products if a.dtype in TYPES else table
        return chosen[op](a, b) if op in chosen else NotImplemented

    return {op: functools.partial(decompose, op) for op in products}


def _has_tangents(module: Any) -> bool:
    return any("dual_level" in getattr(x.target, "__name__", "") for x in module.graph.nodes)


class Backend(Counts):
    """Sends products, convolutions, attention and norms to CKC, and leaves the rest to PyTorch.

    Pass an instance as `torch.compile(model, backend=...)`. It counts the operators of its graphs
    each time they run, by PyTorch's names for them. With `inductor=False`, what CKC does not take
    runs eagerly, which is quicker to compile and slower to run.
    """

    def __init__(self, *, inductor: bool = True) -> None:
        super().__init__()
        self._uses_inductor = inductor

    def __call__(
        self,
        module: Any,
        example_inputs: Sequence[Any],
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> _Compiled:
        settings = _inductor_options(mode, options)
        if refused := [key for key in _NOT_FROM_PYTHON if settings.get(key)]:
            raise InputError(
                f"the ckc back end launches from Python, so it cannot take {refused[0]}"
            )
        # Compiling changes the graph.
        original = _copy(module)
        ledger = Ledger(module)

        def untouched(reason: str) -> _Compiled:
            return self._counting(original.forward, ledger.count_untouched(reason))

        with_tangents = untouched("its graph takes a forward-mode derivative")
        if _has_tangents(module):
            return with_tangents
        result = self._compile(module, example_inputs, ledger, settings)
        compiled = untouched(result) if isinstance(result, str) else result

        def run(*args: Any) -> Any:
            # Dynamo does not guard on forward-mode tangents, so check for them at every call.
            has_tangents = torch.autograd.forward_ad._current_level >= 0
            return (with_tangents if has_tangents else compiled)(*args)

        return run

    def _compile(
        self, module: Any, inputs: Sequence[Any], ledger: Ledger, settings: dict[str, Any]
    ) -> Any:
        """The compiled graph, or the reason why there is none."""
        fast_paths.open_fast_paths(module)
        recorded_copies.mark_bypasses(module)
        ledger.refusals |= flex.refusals(module)
        attempts = {"Inductor": self._with_inductor, "AOTAutograd": self._without_inductor}
        if not self._uses_inductor:
            del attempts["Inductor"]
        reason, tunes = "", bool(settings.get("max_autotune"))
        change = functools.partial(rewrite, ledger=ledger, tunes=tunes)
        for name, attempt in attempts.items():
            try:
                # A graph from AOTAutograd's cache would not be counted.
                with (
                    torch._functorch.config.patch(enable_autograd_cache=False),
                    capture.whole_operators(ledger, tunes),
                ):
                    return attempt(module, inputs, change, settings)
            except (RestartAnalysis, SkipFrame):
                raise
            except Exception as error:
                reason = _warn(name, error)
                # What CKC refuses under one compiler, it refuses under the next.
                if isinstance(_cause(error), InputError):
                    break
        return reason

    def _counting(self, function: _Compiled, counts: Counts) -> _Compiled:
        def run(*args: Any) -> Any:
            self.add(counts)
            return function(*args)

        return run

    def _with_inductor(
        self, module: Any, inputs: Any, change: Callable[[Any], Counts], settings: dict[str, Any]
    ) -> Any:
        from torch._inductor.compile_fx import compile_fx, compile_fx_inner
        from torch._inductor.decomposition import select_decomp_table

        from ckc._torch import lowering as lowering

        def compile_graph(graph: Any, *args: Any, **kwargs: Any) -> Any:
            counts = change(graph)
            # A backward graph is compiled at its first use, when the other attempts are long past.
            spare = _copy(graph) if kwargs.get("is_backward") else None
            try:
                with sites.compiling_side_by_side():
                    compiled = compile_fx_inner(graph, *args, **kwargs)
            except Exception as error:
                if spare is None:
                    raise
                _warn("Inductor", error)
                return make_boxed_func(self._counting(spare.forward, counts))
            if hasattr(compiled, "current_callable"):
                compiled.current_callable = self._counting(compiled.current_callable, counts)
            return compiled

        # Inductor would turn small products into loops, sum a convolution's bias gradient itself,
        # and time cuBLAS to decide on padding.
        whole = *PRODUCTS, aten.convolution_backward.default
        table = {op: each for op, each in select_decomp_table().items() if op not in whole}
        table = table | _as_matrices(table)
        settings = {"shape_padding": False} | settings
        return compile_fx(module, inputs, compile_graph, settings, table)

    def _without_inductor(
        self, module: Any, inputs: Any, change: Callable[[Any], Counts], settings: dict[str, Any]
    ) -> Any:
        from torch._decomp import get_decompositions
        from torch._dynamo.backends.common import aot_autograd

        def compile_graph(graph: Any, _: Any) -> Any:
            counts = change(graph)
            return make_boxed_func(self._counting(graph.forward, counts))

        # An epilogue can take these only in parts.
        composed = [aten.hardswish, aten.hardsigmoid, aten.leaky_relu, aten.native_batch_norm]
        composed += [aten._native_batch_norm_legit, aten._native_batch_norm_legit_no_training]
        composed += [aten.cudnn_batch_norm, aten.miopen_batch_norm]
        composed += [aten.threshold_backward, aten.hardtanh_backward, aten.gelu_backward]
        table = get_decompositions(composed) | _as_matrices({})
        # As under Inductor, the graph changes its inputs itself, before they are saved. Otherwise
        # autograd would refuse the running statistics of a checkpointed batch norm.
        return aot_autograd(
            fw_compiler=compile_graph, decompositions=table, keep_inference_input_mutations=True
        )(module, inputs)


#: The instance that `backend="ckc"` names.
backend = Backend()
