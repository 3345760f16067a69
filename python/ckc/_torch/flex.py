"""Translates `flex_attention`, whose `score_mod` and `mask_mod` become one fusion."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from ckc._torch import limits
from ckc._torch.calls import GraphCall
from ckc._torch.nodes import name_of, value_of
from ckc._torch.steps import READABLE, StepList, UnsupportedError, constant_of

#: The block size of the mask that PyTorch makes when it is given none.
_NO_BLOCKS = 1 << 30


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


def match(node: Any) -> tuple[GraphCall, list[Any]] | str:
    """The call and its tensors' nodes, or the reason why there is none."""
    q, k, v, score_mod, block_mask, scale, _, score_tensors, mask_tensors = node.args
    if any(user.target is not operator.getitem or user.args[1] for user in node.users):
        return "it needs a gradient, or returns more than the attention"
    if reason := limits.of_attention(*value_of((q, k, v))):
        return reason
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
