"""Replaces the products, convolutions and `flex_attention` of an ATen graph with launches.

The launches that `capture` made get what can be fused into them.
"""

from __future__ import annotations

import contextlib
import dataclasses
import typing
from collections.abc import Sequence
from typing import Any

import torch

from ckc._torch import copies, flex, limits, norm_fusions, tuning
from ckc._torch.calls import GraphCall, tf32_switch
from ckc._torch.epilogue import Epilogue, EpilogueFinder
from ckc._torch.graphs import Editor, Operand
from ckc._torch.launch import Result, has_many_convolutions, launch, result_node
from ckc._torch.nodes import memory_order, value_of
from ckc._torch.report import Counts, Ledger

aten = torch.ops.aten
PRODUCTS = aten.mm.default, aten.bmm.default, aten.addmm.default, aten.baddbmm.default
#: A call without its epilogue, and its tensors' nodes; or the reason why there is none.
_Match = tuple[GraphCall, list[Any]] | str


def _match_product(node: Any) -> _Match:
    if not all(isinstance(number, int | float) for number in node.kwargs.values()):
        return "its alpha or beta is symbolic"
    if node.kwargs.get("alpha") == 0:
        return "its alpha is 0"
    operands = list(node.args[-2:])
    return limits.of_tensors(value_of(node.args)) or (GraphCall("gemm", ["a", "b"]), operands)


def _geometry(w: Any, *arguments: Any) -> tuple[bool, dict[str, Any]]:
    """Whether a convolution is transposed, and its options."""
    # A filter's shape is worth compiling for, so this lets Dynamo guard on it.
    for size in value_of(w).shape:
        int(size)
    stride, padding, dilation, is_transposed, output_padding, groups = value_of(arguments)
    lists = {"stride": stride, "padding": padding, "dilation": dilation}
    lists |= {"output_padding": output_padding} if is_transposed else {}
    options = {name: [*map(int, each)] for name, each in lists.items()}
    return bool(is_transposed), options | {"groups": int(groups)}


def _match_convolution(node: Any) -> _Match:
    x, w, bias, *geometry = node.args
    tensors = [each for each in (x, w, bias) if each is not None]
    if reason := limits.of_tensors([*value_of(tensors), value_of(node)]):
        return reason
    is_transposed, options = _geometry(w, *geometry)
    names = ["x", "w", "bias"][: len(tensors)]
    return GraphCall("conv_transpose" if is_transposed else "conv", names, options), tensors


def _match_convolution_gradient(node: Any, index: int) -> _Match:
    """`index` picks a result of `convolution_backward`: the gradient of `x`, `w` or the bias."""
    dy, x, w, _, *geometry, _ = node.args
    if reason := limits.of_tensors(value_of((dy, x, w))):
        return reason
    if index == 2:
        return GraphCall("channel_sums", ["x"], results=["y"]), [dy]
    is_transposed, options = _geometry(w, *geometry)
    name, other = ("x", x) if index else ("w", w)
    options["is_transposed"] = is_transposed
    return GraphCall("conv_gradient", ["dy", name], options), [dy, other]


def _no_epilogue(node: Any) -> Epilogue:
    return Epilogue([], [], node, value_of(node), ())


def _find_epilogue(node: Any) -> Epilogue:
    """For `addmm` and `baddbmm`, it starts with their own scaling and addition."""
    finder, result = EpilogueFinder(node), "acc"
    if node.target in (aten.addmm.default, aten.baddbmm.default):
        alpha, beta = (float(node.kwargs.get(name, 1)) for name in ("alpha", "beta"))
        result = result if alpha == 1 else finder.steps.add("mul", result, alpha)
        if beta != 0:
            term = finder.input(Operand(node.args[0]))
            term = term if beta == 1 else finder.steps.add("mul", term, beta)
            result = finder.steps.add("add", result, term)
    return finder.find(result)


def _rival(node: Any, index: int | None) -> tuning.Rival:
    if index is None:
        return tuning.Rival(node.target, value_of(node.args))
    mask = [each == index for each in range(3)]
    return tuning.Rival(lambda *args: node.target(*args, mask)[index], value_of(node.args[:-1]))


class _Rewriter:
    def __init__(self, graph: Any, ledger: Ledger, tunes: bool) -> None:
        self._editor, self._ledger, self._tunes = Editor(graph), ledger, tunes

    def visit(self, node: Any) -> None:
        reason = ""
        if node.target in PRODUCTS:
            reason = self._take_product(node, _match_product(node))
        elif node.target is aten.convolution.default:
            reason = self._take_product(node, _match_convolution(node))
        elif node.target is aten.convolution_backward.default:
            reason = self._take_convolution_gradients(node)
        elif flex.is_flex(node):
            reason = self._take_flex(node)
        elif node.target is launch and GraphCall.parse(node.args[0]).operator == "attention":
            copies.bypass(self._editor, node)
        elif node.target is launch and GraphCall.parse(node.args[0]).is_norm:
            norm_fusions.fuse(self._editor, node)
        if reason:
            self._ledger.reasons[self._origin(node)] = reason

    def _origin(self, node: Any) -> Any:
        return self._ledger.origin(node.meta, node.target)

    def _take_product(self, node: Any, match: _Match, index: int | None = None) -> str:
        """`index` is for `convolution_backward`, and says which of its results is the product."""
        if isinstance(match, str):
            return match
        call, tensors = match
        product = node if index is None else result_node(node, index)
        epilogue = _find_epilogue(product)
        names = [*call.names, *(f"x{number}" for number in range(len(epilogue.inputs)))]
        options = dict(call.options)
        if value_of(product).dtype == torch.float32:
            options["precision"] = tf32_switch(call.is_convolution, value_of(product))
        fused = dataclasses.replace(call, names=names, options=options, steps=epilogue.steps)
        operands = [*map(Operand, tensors), *epilogue.inputs]
        rival = _rival(node, index)._replace(lacks_epilogue=epilogue.last is not product)
        return self._replace(node, fused, operands, epilogue, rival if self._tunes else None)

    def _take_convolution_gradients(self, node: Any) -> str:
        """Each result gets a launch of its own. PyTorch computes those that remain."""
        reason = ""
        for index in range(3):
            if (result := result_node(node, index)) and result.users:
                match = _match_convolution_gradient(node, index)
                if index < 2 or isinstance(match, str):
                    reason = self._take_product(node, match, index) or reason
                else:
                    operands = [*map(Operand, match[1])]
                    reason = self._replace(node, match[0], operands, _no_epilogue(result)) or reason
        if not node._erased:
            node.update_arg(-1, [result_node(node, index) is not None for index in range(3)])
        return reason

    def _take_flex(self, node: Any) -> str:
        if refusal := self._ledger.refusals.get(node.target.name()):
            return refusal
        before = self._ledger.origins(node.graph.nodes)
        reason = flex.replace(self._editor, node)
        # The ops that made the block mask's tables are gone too.
        self._ledger.unneeded |= {*before} - {*self._ledger.origins(node.graph.nodes)}
        return reason

    def _replace(
        self,
        node: Any,
        call: GraphCall,
        operands: Sequence[Operand],
        epilogue: Epilogue,
        rival: tuning.Rival | None = None,
    ) -> str:
        """With a `rival`, the call is tuned, and must beat that."""
        editor, like = self._editor, epilogue.result
        values = [*(each.value() for each in operands), like]
        if reason := limits.of_call(call, values):
            return reason
        if not editor.can_compute(epilogue.sizes()):
            return "the graph does not hold its sizes"
        if rival:
            is_nhwc = call.is_convolution and has_many_convolutions(node.graph)
            if (tuned := tuning.tune(call, values, rival, is_nhwc)) is None:
                return tuning.IS_SLOWER
            call = tuned
        with editor.graph.inserting_before(epilogue.last):
            result = Result(like.shape, memory_order(like), like.dtype)
            (new,) = editor.launch(node, call, [*map(editor.operand, operands)], result)
            editor.replace(epilogue.last, editor.operand(Operand(new, epilogue.views)))
        return ""


def rewrite(module: Any, ledger: Ledger, tunes: bool) -> Counts:
    """Changes a functional graph and those in its branches and loops, and counts them."""
    # Several calls may share one graph.
    if "ckc_counts" in module.meta:
        return typing.cast(Counts, module.meta["ckc_counts"])
    graph = module.graph
    before, rewriter = ledger.origins(graph.nodes), _Rewriter(graph, ledger, tunes)
    values = [node.meta.get("val") for node in graph.nodes]
    with torch._guards.detect_fake_mode(values) or contextlib.nullcontext():
        for node in list(graph.nodes):
            if not node._erased and node.users:
                rewriter.visit(node)
    module.recompile()
    counts = module.meta["ckc_counts"] = ledger.count(graph, before)
    for node in graph.nodes:
        if getattr(node.target, "__name__", "") in ("cond", "while_loop", "invoke_subgraph"):
            for each in node.all_input_nodes:
                inner = getattr(module, str(each.target), None) if each.op == "get_attr" else None
                if isinstance(inner, torch.fx.GraphModule):
                    counts.add(rewrite(inner, ledger, tunes))
    return counts
