"""Replaces the products, convolutions and `flex_attention` of an ATen graph with launches."""

from __future__ import annotations

import contextlib
import dataclasses
import typing
from collections.abc import Sequence
from typing import Any

import torch

from ckc._torch import copies, flex, limits, tuning
from ckc._torch.calls import GraphCall, tf32_switch
from ckc._torch.epilogue import Epilogue, EpilogueFinder
from ckc._torch.graphs import Editor, Operand
from ckc._torch.launch import has_many_convolutions, launch
from ckc._torch.nodes import memory_order, name_of, value_of
from ckc._torch.report import Counts, Ledger

aten = torch.ops.aten
PRODUCTS = aten.mm.default, aten.bmm.default, aten.addmm.default, aten.baddbmm.default
#: The activations that a norm takes by name, each with the steps that a graph may have for it.
_ACTIVATIONS: list[tuple[str, Any]] = [(name, [[name, "acc"]]) for name in ("relu", "silu", "tanh")]
_ACTIVATIONS += [
    ("silu", [["sigmoid", "acc"], ["mul", "acc", "s0"]]),
    ("silu", [["neg", "acc"], ["exp", "s0"], ["add", "s1", 1], ["div", "acc", "s2"]]),
]
#: A call without its epilogue, and its tensors' nodes; or the reason why there is none.
_Match = tuple[GraphCall, list[Any]] | str


def _match_product(node: Any) -> _Match:
    if not all(isinstance(number, int | float) for number in node.kwargs.values()):
        return "its alpha or beta is symbolic"
    if node.kwargs.get("alpha") == 0:
        return "its alpha is 0"
    operands = list(node.args[-2:])
    return limits.of_tensors(value_of(node.args)) or (GraphCall("gemm", ["a", "b"]), operands)


def _match_convolution(node: Any) -> _Match:
    x, w, bias, *geometry = node.args
    tensors = [each for each in (x, w, bias) if each is not None]
    if reason := limits.of_tensors([*value_of(tensors), value_of(node)]):
        return reason
    # A filter's shape is worth compiling for, so this lets Dynamo guard on it.
    _, _, *taps = map(int, value_of(w).shape)
    stride, padding, dilation, is_transposed, output_padding, groups = value_of(geometry)
    lists = {"stride": stride, "padding": padding, "dilation": dilation}
    lists |= {"output_padding": output_padding} if is_transposed else {}
    options = {name: [*map(int, each)] for name, each in lists.items()} | {"groups": int(groups)}
    if len(taps) > 3 or min(padding) < 0:
        return "it has more than three spatial axes, or negative padding"
    names = ["x", "w", "bias"][: len(tensors)]
    return GraphCall("conv_transpose" if is_transposed else "conv", names, options), tensors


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


class _Rewriter:
    def __init__(self, graph: Any, ledger: Ledger, tunes: bool) -> None:
        self._editor, self._ledger, self._tunes = Editor(graph), ledger, tunes

    def visit(self, node: Any) -> None:
        reason = ""
        if node.target in PRODUCTS:
            reason = self._take_product(node, _match_product(node))
        elif node.target is aten.convolution.default:
            reason = self._take_product(node, _match_convolution(node))
        elif node.target is torch.ops.higher_order.flex_attention:
            reason = self._take_flex(node)
        elif node.target is launch and GraphCall.parse(node.args[0]).operator == "attention":
            copies.bypass(self._editor, node)
        elif node.target is launch:
            self._fuse_activation(node)
        elif name_of(node) == "convolution_backward":
            reason = "it is a convolution's gradient"
        if reason:
            self._ledger.reasons[self._origin(node)] = reason

    def _origin(self, node: Any) -> Any:
        return self._ledger.origin(node.meta, node.target)

    def _take_product(self, node: Any, match: _Match) -> str:
        if isinstance(match, str):
            return match
        call, tensors = match
        epilogue = _find_epilogue(node)
        names = [*call.names, *(f"x{number}" for number in range(len(epilogue.inputs)))]
        options = dict(call.options)
        if value_of(node).dtype == torch.float32:
            options["precision"] = tf32_switch(call.operator != "gemm", value_of(node))
        fused: Any = dataclasses.replace(call, names=names, options=options, steps=epilogue.steps)
        operands = [*map(Operand, tensors), *epilogue.inputs]
        if self._tunes:
            values = [*(each.value() for each in operands), epilogue.result]
            rival = tuning.Rival(node.target, value_of(node.args), epilogue.last is not node)
            is_nhwc = call.operator != "gemm" and has_many_convolutions(node.graph)
            if (fused := tuning.tune(fused, values, rival, is_nhwc)) is None:
                return tuning.IS_SLOWER
        return self._replace(node, fused, operands, epilogue)

    def _take_flex(self, node: Any) -> str:
        match = flex.match(node)
        if isinstance(match, str):
            return match
        result = next(iter(node.users))
        nothing = Epilogue([], [], result, value_of(result), ())
        before = self._ledger.origins(node.graph.nodes)
        reason = self._replace(node, match[0], [*map(Operand, match[1])], nothing)
        # The ops that made the block mask's tables are gone too.
        self._ledger.unneeded |= {*before} - {*self._ledger.origins(node.graph.nodes)}
        return reason

    def _fuse_activation(self, node: Any) -> None:
        """A norm's epilogue can be only an activation, which it takes by name."""
        call, epilogue = GraphCall.parse(node.args[0]), EpilogueFinder(node).find()
        for name, steps in _ACTIVATIONS:
            if steps == epilogue.steps and epilogue.result.dtype == value_of(node).dtype:
                fused = dataclasses.replace(call, options=call.options | {"epilogue": name})
                self._replace(node, fused, [*map(Operand, node.args[1])], epilogue)

    def _replace(
        self, node: Any, call: GraphCall, operands: Sequence[Operand], epilogue: Epilogue
    ) -> str:
        editor, like = self._editor, epilogue.result
        if reason := limits.of_call(call, [*(each.value() for each in operands), like]):
            return reason
        views = [*epilogue.views, *(view for each in operands for view in each.views)]
        if not editor.can_compute([*like.shape, *(n for view in views for n in view.argument)]):
            return "the graph does not hold its sizes"
        with editor.graph.inserting_before(epilogue.last):
            tensors, sizes = [*map(editor.operand, operands)], [*map(editor.size, like.shape)]
            new = editor.launch(node, call, tensors, sizes, memory_order(like), like.dtype)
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
