"""Counts where a graph's operators run, under the names that the user's program has for them."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch

from ckc._torch.calls import GraphCall
from ckc._torch.launch import launch

NO_KERNEL = "not an operator that the back end takes, and not fused into one"
_OPERATORS = {"truediv": "div", "itruediv": "div_", "iadd": "add_", "isub": "sub_", "imul": "mul_"}


class Counts:
    def __init__(self) -> None:
        self.on_ckc: Counter[str] = Counter()
        #: Elementwise operators that were fused into CKC's kernels.
        self.fused: Counter[str] = Counter()
        self.on_pytorch: Counter[str] = Counter()
        #: The operators on PyTorch again, each with the reason.
        self.left: Counter[tuple[str, str]] = Counter()

    def add(self, other: Counts) -> None:
        self.on_ckc.update(other.on_ckc)
        self.fused.update(other.fused)
        self.on_pytorch.update(other.on_pytorch)
        self.left.update(other.left)

    def report(self) -> str:
        lines = []
        for where, counts in (
            ("ran on CKC", self.on_ckc),
            ("were fused into those", self.fused),
            ("ran on PyTorch", self.on_pytorch),
        ):
            details = f": {_listed(counts)}" if counts else ""
            lines.append(f"{counts.total()} operators {where}{details}")
        for reason in sorted(
            {why for _, why in self.left}, key=lambda why: (why == NO_KERNEL, why)
        ):
            names = Counter({name: n for (name, why), n in self.left.items() if why == reason})
            lines.append(f"  {_listed(names)}: {reason}")
        return "\n".join(lines)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def _leaving(operators: Iterable[tuple[str, str]]) -> Counts:
    counts = Counts()
    counts.left.update(operators)
    counts.on_pytorch.update(name for name, _ in counts.left.elements())
    return counts


def _name(target: Any) -> str:
    function = getattr(target, "overloadpacket", target)
    name = str(getattr(function, "__name__", function)).lstrip("_")
    return _OPERATORS.get(name, name)


def _computes(node: Any) -> bool:
    """Views and arithmetic on sizes cost nothing, so they are not counted."""
    if node.op != "call_function" or node.target is operator.getitem:
        return False
    is_view = getattr(node.target, "is_view", False)
    is_view |= node.target is torch.ops.aten._unsafe_view.default
    return not is_view and isinstance(node.meta.get("val"), torch.Tensor | tuple | list)


class Origin(NamedTuple):
    """A call in the user's program. AOTAutograd may have made several nodes of it."""

    identity: object
    name: str


class Ledger:
    """Follows the calls in one of Dynamo's graphs into the graphs that are made of it."""

    def __init__(self, module: Any) -> None:
        graphs = [x.graph for x in module.modules() if isinstance(x, torch.fx.GraphModule)]
        calls = [
            node for graph in graphs[::-1] for node in graph.nodes if node.op.startswith("call")
        ]
        # The names of operators that work in place end in an underscore.
        self._names = {x.name: _name(x.target) + "_" * bool(x.kwargs.get("inplace")) for x in calls}
        self._operators = [self._names[x.name] for x in calls if _has_tensors(x)]
        #: Why CKC did not take a call that it has a kernel for.
        self.reasons: dict[Origin, str] = {}
        #: By an operator's name, why CKC may take no call of it. Only Dynamo's graph shows that.
        self.refusals: dict[str, str] = {}
        #: The calls whose results only PyTorch's own kernel would have needed.
        self.unneeded: set[Origin] = set()
        #: For each step of autograd, by its number, the call that it differentiates.
        self._steps: dict[object, Origin] = {}

    def origin(self, meta: Mapping[str, Any], target: Any) -> Origin:
        sources = meta.get("from_node")
        while sources:
            if (name := sources[0].name) in self._names and not sources[0].from_node:
                return Origin(name, self._names[name])
            sources = sources[0].from_node
        # The nodes of a backward graph have only ATen's names.
        return Origin(meta.get("seq_nr"), _name(meta.get("original_aten") or target))

    def origins(self, nodes: Iterable[Any]) -> list[Origin]:
        return [*dict.fromkeys(self.origin(x.meta, x.target) for x in nodes if _computes(x))]

    def count(self, graph: Any, before: Iterable[Origin]) -> Counts:
        """Counts a rewritten graph, whose origins were `before`."""
        nodes = graph.find_nodes(op="call_function", target=launch)
        launches = [self.origin(x.meta, x.target) for x in nodes]
        others = self.origins(x for x in graph.nodes if x.target is not launch)
        self._note_steps(graph)
        # What only prepares the operands of a launch, such as a cast, is not an operator.
        counts = _leaving(
            (each.name, self._reason(each))
            for each in others
            if each in self.reasons or each not in launches
        )
        # A launch that autograd added has no operator of PyTorch's to be named after.
        counts.on_ckc.update(
            GraphCall.parse(node.args[0]).operator if each.name == "launch" else each.name
            for node, each in zip(nodes, launches, strict=True)
        )
        present = {*launches, *others, *self.unneeded}
        counts.fused.update(each.name for each in before if each not in present)
        return counts

    def _note_steps(self, graph: Any) -> None:
        """A step of autograd belongs to the first node with its number. Later ones made no step."""
        for node in graph.nodes:
            origin = self.origin(node.meta, node.target)
            if isinstance(origin.identity, str) and "seq_nr" in node.meta:
                self._steps.setdefault(node.meta["seq_nr"], origin)

    def _reason(self, origin: Origin) -> str:
        """The gradient of a call that was left to PyTorch is left for the same reason."""
        forward = self._steps.get(origin.identity, origin)
        return self.reasons.get(origin) or self.reasons.get(forward, NO_KERNEL)

    def count_untouched(self, reason: str) -> Counts:
        """Counts Dynamo's graph, as it runs without CKC."""
        return _leaving((name, reason) for name in self._operators)


def _has_tensors(node: Any) -> bool:
    results = torch.utils._pytree.tree_leaves(node.meta.get("example_value"))
    return any(isinstance(each, torch.Tensor) for each in results)
