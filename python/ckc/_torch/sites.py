"""What Inductor's generated code calls: a function for each distinct launch.

The code holds a site as text, so it also works when it comes from Inductor's cache.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ckc import _devices, _dispatch, _native
from ckc._arrays import TORCH_HOST, Layout, layout_of
from ckc._errors import InputError
from ckc._generalize import Template
from ckc._torch import assembler
from ckc._torch.calls import GraphCall

_start: contextvars.ContextVar[Callable[..., None] | None] = contextvars.ContextVar(
    "ckc.start_compiling", default=None
)


@contextlib.contextmanager
def compiling_side_by_side() -> Iterator[None]:
    """Sites that are loaded inside compile in the background. Leaving waits for them."""
    futures: list[Future[Any]] = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)), "ckc-compile") as pool:
        token = _start.set(lambda *task: futures.append(pool.submit(*task)))
        try:
            yield
        finally:
            _start.reset(token)
    for future in futures:
        future.result()


def describe(call: str, examples: Sequence[Sequence[Layout]], device: Any) -> str:
    """The text of a site. Each example has the layouts of the tensors and then the results."""
    return json.dumps(
        [json.loads(call), examples, device.index if device.type == "cuda" else TORCH_HOST]
    )


class Site:
    """Its `function` takes the tensors and then the results, and fills those."""

    def __init__(self, text: str) -> None:
        call, examples, self._place = json.loads(text)
        self._call = GraphCall(**call)
        self._names = self._call.parameter_names()
        layouts = [
            {n: Layout(t, tuple(shape), tuple(strides), a) for n, (t, shape, strides, a) in pairs}
            for pairs in (zip(self._names, each, strict=True) for each in examples)
        ]
        # Some sizes cannot be left open, such as a table's. Such a site compiles when it is called.
        self._template = None
        if all(each[n] == layouts[0][n] for each in layouts for n in self._call.tables):
            with contextlib.suppress(*[InputError] * (len(layouts) > 1)):
                self._template = Template(layouts, lambda x: self._call.trace([*x.values()]))
        self.function = _native.CallTable(
            self._prepare, [_devices.entered.get], [], len(examples) > 1
        )

    def start_compiling(self) -> None:
        if self._template and (start := _start.get()):
            start(self._load, _dispatch.device_at(self._place))

    def _load(self, device: Any) -> Any:
        assert self._template
        return assembler.load(self._template.unit, self._place, device)

    def _prepare(self, *tensors: Any) -> Any:
        tensors = tuple(x.detach() for x in tensors)
        self._call.warn_of_denormals(tensors)
        arguments = dict(zip(self._names, tensors, strict=True))
        layouts = {name: layout_of(name, x) for name, x in arguments.items()}
        # PyTorch may also pass what it did not announce, such as a size of 0 or a misaligned view.
        if plan := self._template and self._template.plan(layouts):
            plan = plan._replace(load=self._load)
            values = arguments | self._call.floats()
            run = functools.partial(_dispatch.dispatch, None, values, lambda *_: plan)
        else:
            run = functools.partial(self._call.run, *tensors)
        return _dispatch.prepare(run, self._names)


_site = functools.cache(Site)


def load(text: str) -> Any:
    site = _site(text)
    site.start_compiling()
    return site.function
