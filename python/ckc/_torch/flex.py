"""Translates `flex_attention` and its gradient. `score_mod` and `mask_mod` become one fusion.

The two pass an LSE in base 2 between them. It is kept so, and either can be left to PyTorch alone.
"""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from ckc._torch import attention, limits
from ckc._torch.calls import GraphCall
from ckc._torch.graphs import Editor
from ckc._torch.launch import Result
from ckc._torch.nodes import hint, name_of, value_of
from ckc._torch.steps import READABLE, StepList, UnsupportedError, constant_of

aten = torch.ops.aten
#: The block size of the mask that PyTorch makes when it is given none.
_NO_BLOCKS = 1 << 30
#: The calls in Dynamo's graphs that stop a gradient, or replace it.
_OVERRIDES = ("detach", "detach_", "_get_data_attr", "_set_grad_enabled", "autograd_function_apply")


class _Modifiers:
    def __init__(self, module: Any, dtype: Any, device: Any) -> None:
        self._module, self._device = module, device
        self.steps = StepList(dtype)
        #: The tensors that the functions captured, by their names in the steps.
        self.tables: dict[str, Any] = {}
        #: What was being translated last.
        self.latest = ""

    def _table(self, node: Any) -> str:
        x = value_of(node)
        if not isinstance(x, torch.Tensor) or x.dtype not in READABLE or x.device != self._device:
            raise UnsupportedError
        name = f"x{len(self.tables)}"
        self.tables[name] = node
        return name if x.ndim else self.steps.add("index", name)

    def translate(self, function: Any, parameters: Sequence[str], captured: Sequence[Any]) -> Any:
        """Returns the step that gives a function's result."""
        given = iter([*parameters, *map(self._table, captured)])
        names: dict[Any, Any] = {}
        #: The indices that a table has got so far, as in `table[h][i]`.
        partial: dict[Any, list[Any]] = {}
        for node in operator.attrgetter(function.target)(self._module).graph.nodes:
            self.latest = name_of(node) or "a size or a tensor that it captures"
            if node.op == "placeholder":
                names[node] = next(given)
                if names[node] in self.tables:
                    partial[node] = [names.pop(node)]
            elif node.op == "output":
                result = torch.utils._pytree.tree_leaves(node.args)[0]
            elif name_of(node) in ("index", "select") and node.args[0] in partial:
                indices = node.args[1] if name_of(node) == "index" else node.args[2:]
                if None in indices or (name_of(node) == "select" and node.args[1] != 0):
                    raise UnsupportedError
                path = [*partial[node.args[0]], *(_named(x, names) for x in indices)]
                if value_of(node).ndim:
                    partial[node] = path
                else:
                    names[node] = self.steps.add("index", *path)
            elif (number := constant_of(node)) is not None:
                names[node] = number
            elif node.users:
                names[node] = self.steps.translate(node, lambda x: _named(x, names))
        return _named(result, names)

    def bound_window(self, visible: Any, window: list[Any]) -> None:
        """Narrows `window` by each comparison of `i - j` that a visible score must pass."""
        name, *operands = self._step(visible)
        if name in ("bitwise_and", "logical_and"):
            for each in operands:
                self.bound_window(each, window)
        elif name in ("ge", "gt", "le", "lt"):
            low, high = operands[::-1] if name[0] == "g" else operands
            is_strict = name[1] == "t"
            if (low, high) == ("j", "i"):
                window[1] = 0
            elif self._step(low) == ["sub", "i", "j"] and type(high) is int and high >= is_strict:
                window[0] = min(high - is_strict, 2**31 - 1)

    def _step(self, name: Any) -> list[Any]:
        return self.steps.steps[int(name[1:])] if str(name)[0] == "s" else [None]


def _named(x: Any, names: dict[Any, Any]) -> Any:
    if isinstance(x, torch.fx.Node) and x not in names:
        raise UnsupportedError
    return names.get(x, x)


def is_flex(node: Any) -> bool:
    names = "flex_attention", "flex_attention_backward"
    return isinstance(node.target, torch._ops.HigherOrderOperator) and node.target.name() in names


def refusals(module: Any) -> dict[str, str]:
    """Reads Dynamo's graph. CKC differentiates a `score_mod` by its arithmetic alone."""
    graphs = [x.graph for x in module.modules() if isinstance(x, torch.fx.GraphModule)]
    for node in (x for graph in graphs for x in graph.nodes if is_flex(x)):
        score_mod = operator.attrgetter(node.args[3].target)(node.graph.owning_module)
        calls = [x.target for x in score_mod.graph.nodes if x.op.startswith("call")]
        if any(getattr(x, "__name__", x) in _OVERRIDES for x in calls):
            return {"flex_attention_backward": "a score_mod stops a gradient, or replaces it"}
    return {}


def _match(node: Any, score_mod: Any) -> tuple[GraphCall, list[Any]] | str:
    """The forward call and its tensors' nodes, or the reason why there is none."""
    q, k, v, *_, block_mask, scale, _, score_tensors, mask_tensors = node.args
    if reason := limits.of_attention(*value_of((q, k, v))):
        return reason
    attention.guard_sizes(dict(zip("qkv", value_of((q, k, v)), strict=True)))
    modifiers = _Modifiers(node.graph.owning_module, value_of(q).dtype, value_of(q).device)
    try:
        score = modifiers.translate(score_mod, ["acc", *"bhij"], score_tensors)
        visible = modifiers.translate(block_mask[-1], "bhij", mask_tensors)
    except UnsupportedError:
        return f"a fusion cannot take a part of its score_mod or mask_mod: {modifiers.latest}"
    if not isinstance(scale, float):
        return "its scale is symbolic"
    window: list[Any] = [None, None]
    if visible is not True:
        # The window lets the kernel skip blocks. The mask still decides.
        modifiers.bound_window(visible, window)
        score = modifiers.steps.add("where", visible, score, -math.inf)
    elif block_mask[-2] != _NO_BLOCKS:
        return "its block mask has no mask_mod"
    options = {"scale": scale, "enable_gqa": True, "window": window}
    tables = [*modifiers.tables]
    call = GraphCall(
        "attention", [*"qkv", *tables], options, modifiers.steps.ending_in(score), tables
    )
    return call, [q, k, v, *modifiers.tables.values()]


def _needed(node: Any) -> dict[int, Any]:
    """The nodes of the results that something uses, by their positions."""
    return {user.args[1]: user for user in node.users if user.users}


def _refusal(
    editor: Editor, call: GraphCall, tensors: Sequence[Any], results: Sequence[Result]
) -> str:
    if not editor.can_compute([size for each in results for size in each.shape]):
        return "the graph does not hold its sizes"
    return limits.of_call(call, [*value_of(tensors), *results])


def _replace_forward(editor: Editor, node: Any, call: GraphCall, tensors: list[Any]) -> str:
    needed, (out, lse, *_) = _needed(node), value_of(node)
    if 2 in needed:
        return "it returns the largest scores"
    results = {"out": Result.like(out)}
    if 1 in needed:
        results["lse"] = Result.like(lse)
    call = dataclasses.replace(call, results=[*results])
    if reason := _refusal(editor, call, tensors, [*results.values()]):
        return reason
    made = editor.launch(node, call, tensors, *results.values())
    if 1 in needed:
        made[1] = editor.call_for(node, aten.mul.Tensor, made[1], 1 / math.log(2))
    for index, old in needed.items():
        editor.replace(old, made[index])
    return ""


def _replace_backward(editor: Editor, node: Any, call: GraphCall, tensors: list[Any]) -> str:
    needed, given = (
        _needed(node),
        dict(zip(("out", "lse", "dout", "dlse"), node.args[3:7], strict=True)),
    )
    if 3 in needed:
        return "a tensor that its score_mod captures needs a gradient"
    if given["dout"] is None:
        return "only its LSE has a gradient"
    given = {name: x for name, x in given.items() if x is not None}
    # Keys and values that the batch shares get a gradient for each entry, to be summed.
    gradients, batch = value_of(node)[:3], value_of(tensors[0]).shape[0]
    results = [Result.like(x)._replace(shape=(batch, *x.shape[1:])) for x in gradients]
    call = dataclasses.replace(
        call, operator="attention_backward", names=[*call.names, *given], results=["dq", "dk", "dv"]
    )
    if reason := _refusal(editor, call, [*tensors, *given.values()], results):
        return reason
    for name, factor in ("lse", math.log(2)), ("dlse", 1 / math.log(2)):
        if name in given:
            given[name] = editor.call_for(node, aten.mul.Tensor, given[name], factor)
    made = editor.launch(node, call, [*tensors, *given.values()], *results)
    for index, old in needed.items():
        if hint(gradients[index].shape[0]) != hint(batch):
            made[index] = editor.call_for(node, aten.sum.dim_IntList, made[index], [0], True)
        editor.replace(old, made[index])
    return ""


def replace(editor: Editor, node: Any) -> str:
    """Replaces the operator or its gradient with a launch, or gives the reason why not."""
    is_forward = node.target.name() == "flex_attention"
    match = _match(node, node.args[3 if is_forward else 7])
    if isinstance(match, str):
        return match
    for unused in [user for user in node.users if not user.users]:
        editor.graph.erase_node(unused)
    with editor.graph.inserting_before(node):
        return (_replace_forward if is_forward else _replace_backward)(editor, node, *match)
