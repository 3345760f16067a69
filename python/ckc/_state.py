"""Snapshots of all the Python state that the body of a traced `for`, `while` or `if` can reach.

A snapshot walks from a frame's variables, and the globals that its code names, through containers,
objects, closures, generators and the user's classes and modules. It notes one token for each
object, so two snapshots are equal only if nothing in between has changed.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import gc
import io
import logging
import sys
import warnings
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    GeneratorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from ckc._arrays import is_tensor
from ckc._rewrite import PREFIX
from ckc._sizes import RunTimeInt
from ckc._trace import Handle, refusal

#: The token of a traced value whose block has ended. No op can use one, so all are alike.
_ENDED = ("ended",)
_IMMUTABLE = {int, RunTimeInt, bool, str, bytes, type(None), range, CodeType}
#: These compare by their text, since 0.0 equals -0.0, and NaN does not equal itself.
_BY_TEXT = float | complex | np.generic | np.dtype
_CONTAINERS = {list, tuple, set, frozenset, slice, CellType, MethodType}
#: Modules whose functions give the same result each time.
_PURE = {"builtins", "ckc", "math", "numpy", "operator", "_operator"}
#: A body that can reach more is refused, as a snapshot would take seconds.
_MAX_OBJECTS = 1_000_000


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that the code may use. Strings count, for `getattr`."""
    names = list(code.co_names)
    for each in code.co_consts:
        if isinstance(each, CodeType):
            names += _names_in(each)
        elif isinstance(each, str):
            names.append(each)
    return tuple(dict.fromkeys(names))


@functools.lru_cache(maxsize=1024)
def _imports_in(code: CodeType) -> tuple[str, ...]:
    names = [i.argval for i in dis.get_instructions(code) if i.opname == "IMPORT_NAME"]
    return sum(
        (_imports_in(each) for each in code.co_consts if isinstance(each, CodeType)), tuple(names)
    )


@functools.lru_cache(maxsize=1024)
def _can_see_unset_variables(code: CodeType) -> bool:
    handlers = {"PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH"}
    catches = any(i.opname in handlers for i in dis.get_instructions(code))
    return catches or not {"locals", "globals", "vars", "dir", "eval"}.isdisjoint(code.co_names)


def _package(x: object) -> str:
    return str(getattr(x, "__module__", "")).partition(".")[0]


@functools.lru_cache(maxsize=1024)
def _is_installed(package: str) -> bool:
    folders = Path(getattr(sys.modules.get(package), "__file__", None) or "").parts
    is_standard = package in sys.stdlib_module_names or package == "ckc"
    return is_standard or "site-packages" in folders or "dist-packages" in folders


def _home(namespace: dict[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


class Snapshot:
    def __init__(self, frames: Sequence[FrameType], ignored: Collection[str]) -> None:
        """`ignored` names the variables of the first frame to leave out."""
        #: False if some state could not be read, such as a clock's or a file's.
        self.is_complete = True
        #: Each object's place in the walk. Holding the object keeps its id from being reused.
        self._seen: dict[int, tuple[int, object]] = {}
        self._own_packages = {_home(frame.f_globals) for frame in frames}
        #: The attributes that code names, but that the user's modules do not have.
        self._absent: set[str] = set()
        self._names: dict[str, None] = {}
        self._modules: dict[str, ModuleType] = {}
        #: The tokens of what each variable leads to.
        self.tokens: dict[str, list[object]] = {}
        for depth, frame in enumerate(frames):
            for name, value in list(frame.f_locals.items()):
                if (depth or name not in ignored) and not name.startswith(PREFIX):
                    self.tokens.setdefault(name, []).extend(self._walk(value))
            # Code that can tell whether a variable is set yet depends on state that we omit.
            self.is_complete &= not _can_see_unset_variables(frame.f_code)
        for frame in frames:
            for name, value in self._globals(frame.f_code, frame.f_globals).items():
                self.tokens.setdefault(name, []).extend(self._walk(value))
        self._walk_modules()

    def changes_since(self, earlier: Snapshot) -> list[str]:
        """The variables that lead to a change."""
        changed = [name for name, old in earlier.tokens.items() if self.tokens.get(name) != old]
        return changed + sorted(earlier._absent & self.tokens.keys())

    def only_holds_ended_values(self, earlier: Snapshot, name: str) -> bool:
        """Whether all that has changed under a variable is that traced values were put there."""
        old, new = earlier.tokens.get(name, ()), self.tokens.get(name, ())
        return len(old) == len(new) and all(b in (a, _ENDED) for a, b in zip(old, new, strict=True))

    def _is_library(self, package: str) -> bool:
        """The walk leaves out a library's globals and classes, which lead to everything."""
        return package not in self._own_packages and _is_installed(package)

    def _globals(self, code: CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
        names = _names_in(code)
        self._names.update(dict.fromkeys(names))
        for name in _imports_in(code):
            self._walk(sys.modules.get(name))
        return {name: namespace[name] for name in names if name in namespace}

    def _walk_modules(self) -> None:
        """Walks the modules' attributes that some code names, until that finds no more code."""
        while True:
            found = {
                f"{prefix}.{name}": vars(module)[name]
                for prefix, module in self._modules.items()
                for name in self._names
                if name in vars(module)
                and name[:2] != "__"
                and f"{prefix}.{name}" not in self.tokens
            }
            if not found:
                break
            for name, value in found.items():
                self.tokens[name] = self._walk(value)
        own = [prefix for prefix in self._modules if not self._is_library(prefix.partition(".")[0])]
        self._absent = {f"{prefix}.{name}" for prefix in own for name in self._names}
        self._absent -= self.tokens.keys()

    def _walk(self, root: object) -> list[object]:
        tokens: list[object] = []
        pending = [root]
        while pending:
            x = pending.pop()
            kind = type(x)
            if kind in _IMMUTABLE:
                tokens.append((kind, x))
            elif isinstance(x, Handle):
                tokens.append((x._scope, x._number) if x._scope.trace else _ENDED)
            elif isinstance(x, _BY_TEXT):
                tokens.append((kind, repr(x)))
            elif id(x) in self._seen:
                tokens.append(self._seen[id(x)][0])
            elif len(self._seen) + len(pending) > _MAX_OBJECTS:
                raise refusal(
                    f"the body of a grid or a loop can reach more than {_MAX_OBJECTS} objects, too "
                    "many to check that it changes none; pass the kernel only what it needs"
                )
            else:
                self._seen[id(x)] = len(self._seen), x
                token, parts = self._open(x)
                count = len(pending)
                pending += parts
                tokens.append((kind, token, len(pending) - count))
        return tokens

    def _open(self, x: Any) -> tuple[object, Iterable[object]]:
        """Returns a token for an object's own state, and the objects that it refers to."""
        kind = type(x)
        if kind in _CONTAINERS:
            return None, gc.get_referents(x)
        if kind is dict:
            return None, [*x, *x.values()]
        if isinstance(x, ModuleType):
            if x.__name__.partition(".")[0] not in ("ckc", "math"):
                self._modules.setdefault(x.__name__, x)
            return x.__name__, ()
        if callable(x) and (code := self._open_code(x)):
            return code
        if kind is GeneratorType:
            # A generator's state is its frame's variables, and the iterators of its own loops.
            frame = x.gi_frame
            variables = frame and {**frame.f_locals}
            named = frame and self._globals(x.gi_code, frame.f_globals)
            iterators = [each for each in gc.get_referents(x) if hasattr(each, "__next__")]
            return frame and frame.f_lasti, [variables, named, *iterators]
        if isinstance(x, np.ndarray):
            return (x.shape, hash(x.tobytes())), x.flat if x.dtype.hasobject else ()
        if is_tensor(x):
            self.is_complete = False
            return x.is_inference() or x._version, ()
        if isinstance(x, io.IOBase | logging.Logger):
            self.is_complete = False
            return None, ()
        return self._open_instance(x)

    def _open_code(self, x: Any) -> tuple[object, Iterable[object]] | None:
        """Opens a function or a class."""
        kind, package = type(x), _package(x)
        if isinstance(x, type):
            if self._is_library(package):
                return id(x), ()
            # Skip the caches that Python itself keeps in a class, such as `_abc_impl`.
            own = [
                value
                for name, value in vars(x).items()
                if not name.startswith(("__", "_abc_")) or isinstance(value, FunctionType)
            ]
            return None, [*own, *x.__bases__]
        if kind is FunctionType:
            parts = [x.__closure__, x.__defaults__, x.__kwdefaults__, x.__dict__]
            home = _home(x.__globals__)
            if not self._is_library(home):
                return x.__code__, [*parts, self._globals(x.__code__, x.__globals__)]
            self.is_complete &= home in _PURE
            return x.__code__, () if home == "ckc" else parts
        if kind is BuiltinFunctionType:
            is_method = not isinstance(x.__self__, ModuleType | None)
            self.is_complete &= is_method or package in _PURE
            return x.__name__, [x.__self__] if is_method else ()
        if _package(kind) == "numpy":
            return id(x), ()
        # A cache of a function's results changes nothing that the function's callers can see.
        if hasattr(kind, "cache_info") or _package(kind) == "ckc":
            return None, [getattr(x, "__wrapped__", None)]
        return None

    def _open_instance(self, x: object) -> tuple[object, Iterable[object]]:
        parts: list[object] = [getattr(x, "__dict__", None), *gc.get_referents(x)]
        if isinstance(x, property | staticmethod | classmethod) or not any(
            self._is_library(_package(base)) for base in type(x).__mro__[:-1]
        ):
            return None, parts
        # A class written in C shows its state, such as an iterator's position, only to pickle.
        with warnings.catch_warnings(), contextlib.suppress(Exception):
            warnings.simplefilter("ignore")
            return None, [*parts, x.__reduce_ex__(2)]
        self.is_complete = False
        # An iterator that hides its position, as NumPy's do, must be taken to have moved.
        return object() if hasattr(x, "__next__") else None, parts
